"""From a picture to its tiles' signatures and evidence."""
