"""Opening a results folder in format 2, whose axes were fine-tuned for every dose and for each end of the placebo."""
