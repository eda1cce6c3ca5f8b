"""The lines of `scan --json`."""

from typing import Any

from spanwatch_cloud.assessment.condition import describe_measures
from spanwatch_cloud.vision.scan import Scan
from spanwatch_cloud.vision.tracing import Crack
from spanwatch_shared.pictures.metadata import Metadata
from spanwatch_shared.pictures.quality import caveats, describe_skipped
from spanwatch_shared.pictures.scale import Scale, too_coarse


def scan_line(
    path: str, result: Scan | str, cracks: list[Crack], metadata: Metadata, scale: Scale | None
) -> dict[str, Any]:
    """`result` is the reason for a file that could not be read."""
    scan, mm_per_px = result if isinstance(result, Scan) else None, scale.mm_per_px if scale else None
    inspected = scan if scan and not scan.unusable else None
    return {
        "path": path,
        "status": "inspected" if inspected else "unusable" if scan else "unreadable",
        "reason": scan.unusable if scan else result,
        "notes": caveats(inspected.skipped, mm_per_px) if inspected else [],
        "size": [scan.grid.width, scan.grid.height] if scan else None,
        "captured_at": metadata.captured_at,
        "local_time": metadata.local_time,
        "latitude": metadata.latitude,
        "longitude": metadata.longitude,
        "camera": metadata.camera,
        "mm_per_px": mm_per_px,
        "scale_source": scale.source if scale else None,
        "scale_error": scale.error if scale else None,
        "narrowest_crack_mm": mm_per_px if inspected else None,
        "too_coarse": bool(too_coarse(mm_per_px)) if scale else None,
        "not_inspected": describe_skipped(scan.skipped) if scan else {},
        "tiles": _tiles(inspected) if inspected else [],
        "sightings": [_sighting(crack, scale) for crack in cracks],
    }


def _tiles(scan: Scan) -> list[dict[str, Any]]:
    tiles = zip(scan.grid.boxes, scan.scores.tolist(), scan.cracked.tolist(), scan.skipped, strict=True)
    return [
        {"box": box, "score": round(score, 4), "cracked": cracked} for box, score, cracked, skip in tiles if not skip
    ]


def _sighting(crack: Crack, scale: Scale | None) -> dict[str, Any]:
    measures = describe_measures(crack.measures, *((scale.mm_per_px, scale.error) if scale else (None, None)))
    trace = [line[:, :2].astype(float).round(1).tolist() for line in crack.trace.lines]
    return {"box": crack.sighting.box, "score": crack.sighting.score, **measures, "trace": trace}
