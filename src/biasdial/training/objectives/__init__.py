"""The loss of a batch, for each kind of model."""
