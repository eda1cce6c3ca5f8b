"""From signatures and pixels to measured cracks: screen, verify, trace, measure and register. No SQL."""
