"""Tables of twins."""
