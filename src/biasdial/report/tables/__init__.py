"""The tables, for the page, the terminal and papers."""
