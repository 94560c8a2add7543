"""Training a dial, and scaling it."""
