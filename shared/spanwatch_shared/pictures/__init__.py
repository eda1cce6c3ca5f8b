"""From files to upright gray pictures and what is known about them."""
