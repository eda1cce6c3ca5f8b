"""All that is worked out from a frame's pixels."""

from collections.abc import Mapping
from dataclasses import dataclass

from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.detection.scan import scan_signed, trace_scan
from spanwatch_cloud.detection.tracing import Crack
from spanwatch_cloud.findings.surface import Surface, describe_surface
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.protocol.messages import Frame
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from spanwatch_shared.signatures.signing import unpack
from spanwatch_shared.signatures.tiles import Grid

_SURFACE_TILES = 32


@dataclass(frozen=True)
class Examination:
    scores: Array
    followed: list[int]
    cracks: list[Crack]
    surface: Surface | None


def examine(gray: Gray, frame: Frame, model: Model) -> Examination:
    """What a worker finds step by step. With the photo at hand it needs no store, and so holds no lock."""
    result = scan_signed(gray, unpack(frame.signatures), frame.skipped, model)
    cracks, followed = trace_scan(gray, result)
    surface = surface_around(frame.grid, frame.overview, cracks, result.evidence)
    return Examination(result.scores, followed, cracks, surface)


def surface_around(grid: Grid, overview: bytes, cracks: list[Crack], evidence: Mapping[int, bytes]) -> Surface | None:
    if not cracks:
        return None
    tiles = [tile for crack in cracks for tile in crack.sighting.tiles if tile in evidence]
    spread = tiles[:: -(-len(tiles) // _SURFACE_TILES) or 1]
    pixels = ((grid.boxes[tile], decode_evidence(evidence[tile])) for tile in spread)
    return describe_surface(decode_overview(overview), (grid.width, grid.height), pixels)
