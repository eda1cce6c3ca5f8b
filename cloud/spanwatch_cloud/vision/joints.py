"""Wide, smooth lines. Nothing in a photo tells a joint from a clean break, so a person must say which it is."""

import numpy as np

from spanwatch_cloud.vision.coarse import CoarseLook
from spanwatch_cloud.vision.measuring.paths import find_paths
from spanwatch_cloud.vision.measuring.ridges import Ridges
from spanwatch_cloud.vision.measuring.segmenter import CELL_PX
from spanwatch_cloud.vision.measuring.trace import length_px
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.tiles import TILE_PX, Grid

LEAST_WIDTH_PX, LEAST_DARKNESS = 5, 0.4

_LEAST_LENGTH_PX, _LEAST_SHARE = 600, 0.5  # or else that share of the frame's shorter side
_STRAIGHT = 0.93  # from end to end, over the length: lettering and tags turn
_RULED_PX, _RULED_WIDTHS = 500, 12  # how long a stretch must be to count as ruled
_RULED_STRAY, _LONG_STRAY = 0.004, 0.005  # as a share of that length, and of twice that
_MOST_LINES = 4
_SAMPLES = (0.3, 0.7)


def smooth_lines(grid: Grid, coarse: CoarseLook) -> list[Ridges]:
    """Find the longest nearly straight lines on the concrete that an overview shows."""
    least_px, lines = min(_LEAST_LENGTH_PX, _LEAST_SHARE * min(grid.width, grid.height)), []
    for path in sorted(find_paths(coarse.smooth), key=lambda path: -path.gain):
        line = coarse.smooth.take(path.points)
        is_long = length_px(line.xy[[0, -1]]) >= max(least_px, _STRAIGHT * length_px(line.xy[::4]))
        if is_long and np.median(coarse.concrete[grid.tiles_at(line.xy)]) > 0:
            lines.append(line._replace(width_px=line.width_px.clip(LEAST_WIDTH_PX)))
    return lines[:_MOST_LINES]


def ruled_stretches(grid: Grid, line: Ridges) -> list[Array]:
    """Find the long stretches of a line that hardly stray from a straight one, as indices of its points."""
    way, z = np.r_[0, np.cumsum(np.hypot(*np.diff(line.xy, axis=0).T))], (line.xy - line.xy[0]).astype(float) @ [1, 1j]
    ruled, side_px = np.zeros(len(z) + 2, bool), min(grid.width, grid.height)
    least_px = max(min(_RULED_PX, 0.7 * side_px), min(_RULED_WIDTHS * float(np.median(line.width_px)), 0.9 * way[-1]))
    sums = np.pad(np.cumsum([z, z * z, z * z.conj()], axis=1), ((0, 0), (1, 0)))
    for span_px, share in ((least_px, _RULED_STRAY), (2 * least_px, _LONG_STRAY)):
        starts = np.flatnonzero(way <= way[-1] - span_px)
        ends = np.searchsorted(way, way[starts] + span_px) + 1
        mean, square, size = (sums[:, ends.clip(max=len(z))] - sums[:, starts]) / (ends - starts)
        strays = (size.real - np.abs(mean) ** 2 - np.abs(square - mean**2)) / 2  # the lesser variance
        for start, end in np.column_stack([starts, ends])[strays < (share * span_px) ** 2]:
            ruled[start + 1 : end + 1] = True
    # A tile's border pulls a line straight.
    is_free = (np.abs((line.xy + TILE_PX / 2) % TILE_PX - TILE_PX / 2) > CELL_PX).all(axis=1) | (line.zoom > 1)
    stretches = (np.arange(*each) for each in np.flatnonzero(np.diff(ruled)).reshape(-1, 2))
    return [each for each in stretches if is_free[each].mean() > 0.3]


def sample_tiles(grid: Grid, line: Ridges) -> list[int]:
    """Choose the few tiles in which to measure a smooth line."""
    some = line.take((np.array(_SAMPLES) * len(line.xy)).astype(int))
    aside = some.along[:, ::-1] * [-1, 1] * (8 + 2 * some.width_px[:, None])
    return list(grid.tiles_at(np.vstack([some.xy - aside, some.xy + aside])).tolist())
