"""The report of one inspection, for an engineer to sign. `document` puts its sections together."""
