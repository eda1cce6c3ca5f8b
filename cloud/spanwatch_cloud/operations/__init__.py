"""Running an installation: its processes, health, backups and retention."""
