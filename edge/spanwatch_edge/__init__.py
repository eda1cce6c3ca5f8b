"""The agent that runs beside the camera."""
