"""Bringing a results folder from an earlier release up to date. `opening.py` is the way in."""
