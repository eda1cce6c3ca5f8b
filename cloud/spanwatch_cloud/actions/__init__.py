"""What a person may do. Pages and commands call these."""
