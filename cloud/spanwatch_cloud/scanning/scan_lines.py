"""Scan a photo to its line of `scan --json`. The command and the Python API both do it here."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from spanwatch_cloud.assessment.condition import describe_area, describe_measures, describe_trace
from spanwatch_cloud.vision.areas.outlines import Area
from spanwatch_cloud.vision.cracks import Crack
from spanwatch_cloud.vision.defects import CRACK, counted, in_order
from spanwatch_cloud.vision.model import Model
from spanwatch_cloud.vision.scan import Scan, scan
from spanwatch_shared.console import count
from spanwatch_shared.pictures.metadata import Metadata
from spanwatch_shared.pictures.photos import Photo
from spanwatch_shared.pictures.quality import caveats, describe_skipped
from spanwatch_shared.pictures.scale import Scale, too_coarse
from spanwatch_shared.protocol.frames import Caption

Line = dict[str, Any]
NO_LENS = "no scale: the file does not give its focal length, or may have been cropped or resized"


def scan_photo(path: str | None, photo: Photo, model: Model, caption: Caption) -> tuple[Line, Scan, Scale | None]:
    """Find and measure a photo's defects. The scan and the scale are what its marked picture needs."""
    result, scale = scan(photo.gray, model, photo.thermal, photo.chroma), caption.scale(photo.metadata)
    line = _line(path, result, caption.complete(photo.metadata), scale)
    if caption.distance_m and not scale:
        line["notes"].append(NO_LENS)
    return line, result, scale


def areas_note(areas: Iterable[Area]) -> list[str]:
    kinds = Counter((each.defect, each.for_review) for each in sorted(areas, key=lambda each: in_order(each.defect)))
    return [counted(defect, number) + " to review" * for_review for (defect, for_review), number in kinds.items()]


def joints_note(joints: int) -> list[str]:
    return [f"{count(joints, 'wide, smooth line')} to review: joint or crack"] if joints else []


def unreadable_line(path: str, reason: str) -> Line:
    return _line(path, None, Metadata(), None) | {"reason": reason}


def _line(path: str | None, result: Scan | None, metadata: Metadata, scale: Scale | None) -> Line:
    inspected, mm_per_px = result if result and not result.unusable else None, scale.mm_per_px if scale else None
    cracks = result.cracks if result else []
    joints = [_sighting(crack, scale) for crack in cracks if crack.may_be_joint]
    areas = result.areas if result else []
    return {
        "path": path,
        "status": "inspected" if inspected else "unusable" if result else "unreadable",
        "reason": result.unusable if result else None,
        "notes": areas_note(areas) + caveats(inspected.skipped, mm_per_px) + joints_note(len(joints))
        if inspected
        else [],
        "size": [result.grid.width, result.grid.height] if result else None,
        **{key: getattr(metadata, key) for key in ("captured_at", "local_time", "latitude", "longitude", "camera")},
        "mm_per_px": mm_per_px,
        "scale_source": scale.source if scale else None,
        "scale_error": scale.error if scale else None,
        "narrowest_crack_mm": mm_per_px if inspected else None,
        "too_coarse": bool(too_coarse(mm_per_px)) if scale else None,
        "not_inspected": describe_skipped(result.skipped) if result else {},
        "tiles": _tiles(inspected) if inspected else [],
        "sightings": [_sighting(crack, scale) for crack in cracks if not crack.may_be_joint],
        "possible_joints": joints,
        "assessed": [CRACK, *inspected.assessed] if inspected else [],
        "areas": [_area(each, mm_per_px) for each in areas],
    }


def _tiles(result: Scan) -> list[dict[str, Any]]:
    tiles = zip(result.grid.boxes, result.scores.tolist(), result.cracked.tolist(), result.skipped, strict=True)
    return [
        {"box": box, "score": round(score, 4), "cracked": cracked} for box, score, cracked, skip in tiles if not skip
    ]


def _area(area: Area, mm_per_px: float | None) -> dict[str, Any]:
    own = {name: getattr(area, name) for name in ("defect", "for_review", "box", "score")}
    return own | describe_area(packed := area.pack(), mm_per_px) | {"outline": packed["outline"]}


def _sighting(crack: Crack, scale: Scale | None) -> dict[str, Any]:
    measures = describe_measures(crack.measures, *((scale.mm_per_px, scale.error) if scale else (None, None)))
    return {"box": crack.sighting.box, "score": crack.sighting.score, **measures, **describe_trace(crack.trace)}
