"""The whole way for a photo that is at hand, with no link and no store."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.detection.sightings import Sighting, find_sightings
from spanwatch_cloud.detection.tracing import Crack, trace_sightings
from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.pictures.quality import judge
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import Grid, grid_of


@dataclass(frozen=True)
class Scan:
    grid: Grid
    unusable: str | None
    skipped: bytes
    screened: Array
    scores: Array
    """Empty, like `screened`, if the picture is unusable."""
    sightings: list[Sighting]
    """Runs of cracked tiles, not yet traced."""
    evidence: dict[int, bytes]

    @property
    def cracked(self) -> Array:
        cracked = np.zeros(len(self.scores), bool)
        cracked[[tile for sighting in self.sightings for tile in sighting.tiles]] = True
        return cracked


def scan(gray: Gray, model: Model, thermal: bool = False) -> Scan:
    grid = grid_of(gray)
    if (quality := judge(gray, thermal)).unusable:
        return Scan(grid, quality.unusable, b"", np.empty(0), np.empty(0), [], {})
    return scan_signed(gray, sign(gray, model.hasher), quality.skipped.tobytes(), model)


def scan_signed(gray: Gray, signatures: Bytes, skipped: bytes, model: Model) -> Scan:
    screened = model.screen(signatures, grid := grid_of(gray), skipped)
    # Through the same compression as on the link, so that the scores are the same.
    evidence = {tile: encode_evidence(gray, grid.boxes[tile]) for tile in model.suspects(screened)}
    scores = model.verify(signatures, grid, screened, evidence)
    sightings = find_sightings(grid, scores, model.calibration.cracked_at, evidence)
    return Scan(grid, None, skipped, screened, scores, sightings, evidence)


def trace_scan(gray: Gray, result: Scan) -> tuple[list[Crack], list[int]]:
    """Like a worker, it fetches the tiles that a crack runs on into, once. It returns those too."""
    trace = partial(trace_sightings, result.grid, result.scores, result.skipped, result.sightings)
    cracks, onward = trace(result.evidence)
    more = {tile: encode_evidence(gray, result.grid.boxes[tile]) for tile in onward}
    return trace(result.evidence | more)[0] if more else cracks, onward
