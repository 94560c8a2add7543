"""One module per benchmark: items, then requests, then item scores, then metrics."""
