"""Drawn concrete, cracks and look-alikes: clean labels for training, and photos for the demo."""
