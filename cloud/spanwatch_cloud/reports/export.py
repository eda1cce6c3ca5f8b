"""Findings as JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from spanwatch_cloud.store.tables import FindingRow


def as_json(findings: Iterable[FindingRow]) -> Iterator[str]:
    """The pieces of one array, a finding to a line."""
    yield "["
    for index, finding in enumerate(findings):
        yield ("," if index else "") + "\n" + msgspec.json.encode(describe_finding(finding)).decode()
    yield "\n]\n"


def describe_finding(finding: FindingRow) -> dict[str, Any]:
    """Nothing in it depends on how or when the photos arrived."""
    return {
        "id": finding.id,
        "bridge": finding.bridge,
        "sightings": len(finding.sightings),
        "photos": sorted({sighting.frame.name for sighting in finding.sightings}),
        "score": finding.score,
        "tiles": finding.tiles,
        "verified": finding.verified,
        "width_mm": None,
        "condition_state": None,
        "growing": None,
        "seen": [
            {
                "photo": sighting.frame.name,
                "sha256": sighting.frame.sha256.hex(),
                "box": sighting.box,
                "view": sighting.frame.view,
                "captured_at": sighting.frame.captured_at,
                "latitude": sighting.frame.latitude,
                "longitude": sighting.frame.longitude,
                "mm_per_px": sighting.frame.mm_per_px,
                "recipe": sighting.frame.model.recipe,
                "model": sighting.frame.model_id,
            }
            for sighting in finding.sightings
        ],
    }
