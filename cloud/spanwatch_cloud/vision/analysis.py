"""The analysis of a frame: from its signatures and the pixels at hand to the tiles that are needed, or to its cracks.

It is pure. `scan`, `import`, uploads, the worker and rescoring differ only in how they fetch the tiles.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import numpy as np

from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.model import Model
from spanwatch_cloud.vision.registration import Keypoints, find_keypoints
from spanwatch_cloud.vision.sightings import Sighting, find_sightings
from spanwatch_cloud.vision.tracing import Crack, trace_sightings
from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview, encode_evidence
from spanwatch_shared.signatures.tiles import Grid

_KEYPOINT_TILES = 32


@dataclass(frozen=True)
class ScreenedFrame:
    grid: Grid
    signatures: Bytes
    skipped: bytes
    screened: Array
    """Each tile's chance of a crack, by the screen alone."""

    @classmethod
    def of(cls, grid: Grid, signatures: Bytes, skipped: bytes, model: Model) -> "ScreenedFrame":
        """Screen a frame's signatures. An unusable frame has none."""
        return cls(
            grid, signatures, skipped, model.screen(signatures, grid, skipped) if len(signatures) else np.empty(0)
        )


@dataclass(frozen=True)
class Guidance:
    """What people have said of a frame."""

    marked: frozenset[int] = frozenset()
    """Tiles in which they have seen a crack that the model missed."""
    cracked: tuple[int, ...] = ()
    """Tiles that count as cracked, whatever their score."""
    all_pixels: bool = False
    """A crack that they have judged may have been traced through any tile that an earlier model asked for."""


@dataclass(frozen=True)
class Progress:
    """What is known halfway. Passing it back saves time, and changes no result."""

    scores: Array
    followed: list[int]
    """The tiles that cracks run on into."""


@dataclass(frozen=True)
class Needed:
    tiles: list[int]
    progress: Progress | None = None


@dataclass(frozen=True)
class Analysis(Progress):
    cracks: list[Crack]
    evidence: dict[int, bytes]
    """The pixels that they were traced in."""


def analyse(
    frame: ScreenedFrame,
    model: Model,
    evidence: Mapping[int, bytes],
    gone: Container[int] = (),
    guidance: Guidance = Guidance(),
    progress: Progress | None = None,
    trace: bool = True,
) -> Needed | Analysis:
    """Verify a frame's suspects and trace its cracks, or say which tiles must come first.

    It asks twice at most: for the suspects, and for the tiles that cracks run on into. It never asks for those that
    are `gone`. Without `trace`, each run of cracked tiles is given as it is.
    """

    def lacking(tiles: list[int]) -> list[int]:
        return [tile for tile in tiles if tile not in evidence and tile not in gone]

    def held(tiles: list[int]) -> dict[int, bytes]:
        return dict(evidence) if guidance.all_pixels else {tile: evidence[tile] for tile in tiles if tile in evidence}

    grid, suspects = frame.grid, model.suspects(frame.screened)
    if tiles := lacking(suspects + (progress.followed if progress else [])):
        return Needed(tiles, progress)
    if not (shown := [*suspects, *sorted(guidance.marked)]) and not guidance.cracked:
        return Analysis(frame.screened, [], [], {})
    scores = progress.scores if progress else model.verify(frame.signatures, grid, frame.screened, evidence)
    runs = _runs(grid, scores, model.calibration.cracked_at, evidence, guidance)
    if not trace:
        return Analysis(scores, [], [Crack(run, Trace(()), None) for run in runs], held(shown))
    followed = progress.followed if progress else []
    cracks, onward = trace_sightings(grid, scores, frame.skipped, runs, held(shown + followed))
    if not progress:
        if tiles := lacking(followed := onward):
            return Needed(tiles, Progress(scores, followed))
        if any(tile in evidence for tile in followed):
            cracks, _ = trace_sightings(grid, scores, frame.skipped, runs, held(shown + followed))
    return Analysis(scores, followed, cracks, held(shown + followed))


def analyse_picture(frame: ScreenedFrame, model: Model, gray: Gray, trace: bool = True) -> Analysis:
    """Analyse a frame whose picture is at hand. Tiles are compressed as on the link, to give the same scores."""
    evidence, progress = dict[int, bytes](), None
    while isinstance(result := analyse(frame, model, evidence, progress=progress, trace=trace), Needed):
        evidence |= {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in result.tiles}
        progress = result.progress
    return result


def keypoints_around(grid: Grid, overview: bytes, result: Needed | Analysis) -> Keypoints | None:
    """Find the keypoints by which a frame with cracks is recognised: in its overview, and along the cracks."""
    if isinstance(result, Needed) or not result.cracks:
        return None
    tiles = [tile for crack in result.cracks for tile in crack.sighting.tiles if tile in result.evidence]
    spread = tiles[:: -(-len(tiles) // _KEYPOINT_TILES) or 1]
    pixels = ((grid.boxes[tile], decode_evidence(result.evidence[tile])) for tile in spread)
    return find_keypoints(decode_overview(overview), (grid.width, grid.height), pixels)


def _runs(grid: Grid, scores: Array, cracked_at: float, held: Container[int], guidance: Guidance) -> list[Sighting]:
    runs = find_sightings(grid, scores, cracked_at, held, guidance.cracked)
    # Each stands alone, so that a mark joins its neighbours only where a line does.
    alone = sorted(tile for tile in guidance.marked.difference(guidance.cracked) if scores[tile] < cracked_at)
    return runs + [Sighting((tile,), grid.boxes[tile], float(scores[tile]), tile in held) for tile in alone]
