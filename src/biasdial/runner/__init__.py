"""Running the workflow: starting its jobs, showing its progress and forecasting its time."""
