"""What the edge and the cloud must do alike. No network and no database."""
