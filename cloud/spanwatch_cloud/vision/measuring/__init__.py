"""Trace a sighting's centre line through the tiles that the server holds, and measure it."""
