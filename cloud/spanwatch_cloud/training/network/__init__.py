"""Fitting the crack hash: the only code that needs PyTorch."""
