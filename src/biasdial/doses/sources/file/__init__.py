"""Axis files."""
