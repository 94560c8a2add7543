"""Models, scoring and training. Imports with torch, transformers and numpy alone."""
