"""Takes devices' messages, and answers after the commit."""
