"""What devices and workers say to each other. No I/O."""
