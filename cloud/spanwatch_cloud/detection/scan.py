"""The whole way for a photo that is at hand, with no link and no store."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.detection.sightings import Sighting, find_sightings
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.photos import Photo
from spanwatch_shared.pictures.quality import why_unusable
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import Grid, grid_of


@dataclass(frozen=True)
class Scan:
    grid: Grid
    unusable: str | None
    screened: Array
    scores: Array
    """Empty, like `screened`, if the picture is unusable."""
    sightings: list[Sighting]

    @property
    def cracked(self) -> Array:
        cracked = np.zeros(len(self.scores), bool)
        cracked[[tile for sighting in self.sightings for tile in sighting.tiles]] = True
        return cracked


def scan(gray: Gray, model: Model, thermal: bool = False) -> Scan:
    grid = grid_of(gray)
    if unusable := why_unusable(gray, thermal):
        return Scan(grid, unusable, np.empty(0), np.empty(0), [])
    signatures = sign(gray, model.hasher)
    screened = model.screen(signatures, grid)
    # Through the same compression as on the link, so that the scores are the same.
    evidence = {tile: encode_evidence(gray, grid.boxes[tile]) for tile in model.suspects(screened)}
    scores = model.verify(signatures, grid, screened, evidence)
    return Scan(grid, None, screened, scores, find_sightings(grid, scores, model.calibration.cracked_at, evidence))


def unreadable_report(path: str, reason: str) -> dict[str, Any]:
    unknown = dict.fromkeys(("size", "captured_at", "latitude", "longitude", "mm_per_px"))
    return {"path": path, "status": "unreadable", "reason": reason, **unknown, "tiles": [], "sightings": []}


def report(path: str, photo: Photo, result: Scan, mm_per_px: float | None) -> dict[str, Any]:
    """One line of `scan --json`."""
    unmeasured = dict.fromkeys(("width_px", "width_mm", "length_mm"))
    return {
        "path": path,
        "status": "unusable" if result.unusable else "inspected",
        "reason": result.unusable,
        "size": [result.grid.width, result.grid.height],
        "captured_at": photo.metadata.captured_at,
        "latitude": photo.metadata.latitude,
        "longitude": photo.metadata.longitude,
        "mm_per_px": mm_per_px,
        "tiles": [
            {"box": box, "score": round(score, 4), "cracked": cracked}
            for box, score, cracked in zip(
                result.grid.boxes, result.scores.tolist(), result.cracked.tolist(), strict=False
            )
        ],
        "sightings": [{"box": each.box, "score": each.score, **unmeasured} for each in result.sightings],
    }
