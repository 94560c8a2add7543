"""The `biasdial` command."""
