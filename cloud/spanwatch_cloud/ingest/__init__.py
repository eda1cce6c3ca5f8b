"""A frame's way into the store, the same for a worker and for `import`. Every step can be repeated harmlessly."""
