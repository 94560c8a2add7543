"""BBQ and its relatives: questions about two people."""
