"""Finding, fetching and opening a model."""
