"""The charts, for the page and as files."""
