"""Learn from people's verdicts."""
