"""The four questions: score, calibrate, compare and audit. The command line and Python both ask them here."""
