"""The broker, the worker, the store and the commands."""
