"""Opening a results folder in format 1. Its work stays where it is, and gets the records that it would have today."""

STAMP = "format 1"  # of each such record
