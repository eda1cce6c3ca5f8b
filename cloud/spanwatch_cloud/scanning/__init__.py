"""A photo at hand, to its result and its marked picture. No SQL."""
