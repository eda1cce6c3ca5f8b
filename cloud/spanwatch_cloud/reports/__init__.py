"""What leaves spanwatch: exports and pictures."""
