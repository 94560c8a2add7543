"""What a calibration finds of each benchmark."""
