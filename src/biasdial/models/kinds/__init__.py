"""Each kind of model: scoring with it and generating from it."""
