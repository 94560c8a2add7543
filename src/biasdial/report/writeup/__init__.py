"""A methods paragraph with its references."""
