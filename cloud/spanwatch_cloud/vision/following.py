"""Which tiles' pixels are worth the link, beyond those that the screen suspects."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from spanwatch_cloud.vision.coarse import CoarseLook
from spanwatch_cloud.vision.joints import sample_tiles, smooth_lines
from spanwatch_cloud.vision.measuring.paths import find_paths
from spanwatch_cloud.vision.segmented import segment_tile
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.tiles import Grid

_COARSE_GAIN, _COARSE_SHARE = 150, 0.1  # or that share of a small picture's side
_SURE_ODDS, _SURE_POINTS = 1.5, 10  # what a tile must show for its lines to be followed
_ONWARD_ODDS, _ONWARD_PX = 0.5, 14


def coarse_suspects(grid: Grid, coarse: CoarseLook) -> list[int]:
    """List the tiles in which the overview shows a crack, and a few along each line that may be a joint."""
    least_gain = min(_COARSE_GAIN, _COARSE_SHARE * min(grid.width, grid.height))
    points = [coarse.cracks.xy[path.points] for path in find_paths(coarse.cracks) if path.gain >= least_gain]
    samples = {tile for line in smooth_lines(grid, coarse) for tile in sample_tiles(grid, line)}
    return sorted(samples.union(*(grid.tiles_at(each).tolist() for each in points)))


def onward_tiles(grid: Grid, evidence: Mapping[int, bytes]) -> list[int]:
    """List the tiles that a sure line runs on into from these, or runs too close along to be measured; surest first."""
    sureness = defaultdict[int, float](float)
    for tile, jpeg in evidence.items():
        for near, odds in _runs_into(grid, tile, jpeg):
            sureness[near] += odds
    return sorted(sureness.keys() - evidence.keys(), key=lambda tile: (-sureness[tile], tile))


@lru_cache(maxsize=2048)
def _runs_into(grid: Grid, tile: int, jpeg: bytes) -> list[tuple[int, float]]:
    ridges = segment_tile(jpeg).ridges
    if (ridges.odds > _SURE_ODDS).sum() < _SURE_POINTS:
        return []
    sure = ridges.take(ridges.odds > _ONWARD_ODDS).placed(grid.boxes[tile][:2])
    ahead = sure.along * (_ONWARD_PX + sure.width_px[:, None])
    aside = sure.along[:, ::-1] * [-1, 1] * (2 + 2 * sure.width_px[:, None])
    return [
        (near, float(sure.odds.sum()))
        for steps, least_points in ((ahead, 3), (aside, 20))
        for near in _reached(grid, np.vstack([sure.xy + steps, sure.xy - steps]), least_points)
    ]


def _reached(grid: Grid, xy: Array, least_points: int) -> list[int]:
    tiles, counts = np.unique(grid.tiles_at(xy), return_counts=True)
    return list(tiles[counts >= least_points].tolist())
