"""The configuration and its grid of jobs. The Snakefile imports this, so it stays free of torch."""
