"""Sources, tables, corpora and splits."""
