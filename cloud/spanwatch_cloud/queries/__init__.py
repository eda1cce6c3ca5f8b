"""What pages, commands and reports read."""
