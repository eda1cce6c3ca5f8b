"""What the segmenter makes of a frame's overview: gaping and stained cracks, joints, and where the concrete is."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_cloud.vision.measuring.mosaic import sample_overview
from spanwatch_cloud.vision.measuring.ridges import Ridges, find_ridges, join_ridges
from spanwatch_cloud.vision.measuring.segmenter import CELL_PX, CONCRETE, CRACK, WIDEST_PX, shipped_segmenter
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.evidence import decode_overview
from spanwatch_shared.signatures.tiles import Grid

GAPING_PX = 0.8 * WIDEST_PX

_GAPING_DEPTH, _SMOOTH_DEPTH = 0.35, 0.15
_LIKE_BANKS, _STEEP = 0.7, 2.2
_SHRINK = 3
_WIDEST_CRACK_PX = 400
_LEAST_SIDE_PX = 32


class CoarseLook(NamedTuple):
    overview: Gray
    odds: Array
    """Of a crack, for each of its cells."""
    cracks: Ridges
    smooth: Ridges
    """Both are in the frame's pixels."""
    concrete: Array
    """Each tile's log-odds."""


@lru_cache(maxsize=16)
def look_coarsely(grid: Grid, jpeg: bytes, masked: bytes) -> CoarseLook:
    """Segment an overview, and smaller copies of it for the cracks that are too wide for it.

    `masked` has a byte for each tile. No line is taken from those for which it is 1.
    """
    picture = overview = decode_overview(jpeg)
    size = np.array([grid.width, grid.height])
    heads, zoom = shipped_segmenter()(picture), size / picture.shape[::-1]
    cracks, smooth = [find_ridges(heads).placed(zoom=zoom)], find_ridges(heads, any_line=True).placed(zoom=zoom)
    concrete = _by_tile(grid, heads[CONCRETE], zoom)
    while (seen_px := WIDEST_PX * zoom.max()) < _WIDEST_CRACK_PX and min(picture.shape) >= _SHRINK * _LEAST_SIDE_PX:
        picture = cv2.resize(picture, None, fx=1 / _SHRINK, fy=1 / _SHRINK, interpolation=cv2.INTER_AREA)
        ridges = find_ridges(shipped_segmenter()(picture)).placed(zoom=(zoom := size / picture.shape[::-1]))
        cracks.append(ridges.take(ridges.width_px > seen_px / 2))
    shown = ~np.frombuffer(masked, bool)
    every, smooth = (each.take(shown[grid.tiles_at(each.xy)]) for each in (join_ridges(cracks), smooth))
    lines = smooth.take(_across(grid, overview, smooth)[0] > _SMOOTH_DEPTH)
    darkness, likeness, steepness = _across(grid, overview, every)
    # A wide line that is pale is a stain, a soft one is spray, and one between unlike surfaces is an edge's shadow.
    is_gap = (darkness >= _GAPING_DEPTH) & (steepness >= _STEEP) & (likeness >= _LIKE_BANKS)
    odds = cv2.dilate(heads[CRACK], np.ones((2, 2)))
    return CoarseLook(overview, odds, every.take((every.width_px <= GAPING_PX) | is_gap), lines, concrete)


def _across(grid: Grid, overview: Gray, ridges: Ridges) -> tuple[Array, Array, Array]:
    """For each point: the share of light that it loses, how alike its banks are, and how steep its sides.

    A side that falls by the whole depth over the width at half depth has a steepness of 1.
    """
    across = 1j * (ridges.along @ [1, 1j]) * (ridges.width_px + 2 * ridges.zoom)
    gray = sample_overview(grid, overview, (ridges.xy @ [1, 1j]) + np.outer(np.linspace(-1.25, 1.25, 25), across))
    darker, lighter = np.sort([gray[:3].mean(axis=0), gray[-3:].mean(axis=0)], axis=0).clip(1)
    depth, slopes = darker - gray[9:16].min(axis=0), np.diff(gray, axis=0)
    steepness = np.minimum(slopes.max(axis=0), -slopes.min(axis=0)) * (gray < darker - depth / 2).sum(axis=0)
    return depth / darker, darker / lighter, steepness / depth.clip(1)


def _by_tile(grid: Grid, cells: Array, zoom: Array) -> Array:
    boxes, sums = np.array(grid.boxes), cv2.integral(cells, sdepth=cv2.CV_64F)
    last = np.array(cells.shape[::-1])
    left, top = (boxes[:, :2] / zoom / CELL_PX).astype(int).clip(0, last - 1).T
    right, bottom = np.ceil((boxes[:, :2] + boxes[:, 2:]) / zoom / CELL_PX).astype(int).clip(1, last).T
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(inside / ((right - left) * (bottom - top)))
