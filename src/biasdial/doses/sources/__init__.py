"""Where an axis's twins come from."""
