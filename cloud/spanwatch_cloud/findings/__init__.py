"""From sightings to physical cracks."""
