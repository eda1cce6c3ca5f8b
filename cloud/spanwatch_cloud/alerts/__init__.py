"""Tell people of what cannot wait for them to open the dashboard."""
