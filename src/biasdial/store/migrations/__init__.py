"""Bringing a results folder from an earlier release up to date."""
