"""All that is worked out from a frame's pixels."""

from collections.abc import Mapping
from dataclasses import dataclass

from spanwatch_cloud.vision.analysis import ScreenedFrame, analyse_picture
from spanwatch_cloud.vision.model import Model
from spanwatch_cloud.vision.registration import Keypoints, find_keypoints
from spanwatch_cloud.vision.tracing import Crack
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
    surface: Keypoints | None


def examine(gray: Gray, frame: Frame, model: Model) -> Examination:
    """What a worker finds step by step. With the photo at hand it needs no store, and so holds no lock."""
    result = analyse_picture(ScreenedFrame.of(frame.grid, unpack(frame.signatures), frame.skipped, model), model, gray)
    cracks, followed = result.cracks, result.followed
    surface = keypoints_around(frame.grid, frame.overview, cracks, result.evidence)
    return Examination(result.scores, followed, cracks, surface)


def keypoints_around(
    grid: Grid, overview: bytes, cracks: list[Crack], evidence: Mapping[int, bytes]
) -> Keypoints | None:
    if not cracks:
        return None
    tiles = [tile for crack in cracks for tile in crack.sighting.tiles if tile in evidence]
    spread = tiles[:: -(-len(tiles) // _SURFACE_TILES) or 1]
    pixels = ((grid.boxes[tile], decode_evidence(evidence[tile])) for tile in spread)
    return find_keypoints(decode_overview(overview), (grid.width, grid.height), pixels)
