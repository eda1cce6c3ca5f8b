"""From signatures and evidence to scores and sightings."""
