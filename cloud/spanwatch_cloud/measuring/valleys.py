"""Find the points that lie at the bottom of a dark line, at five scales.

Everything is done on the logarithm of the gray level and judged against the tile's own texture, so that
brightness (an offset there) and gamma (a factor) change little.
"""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_cloud.measuring.mosaic import APRON_PX, Mosaic, look_up
from spanwatch_shared.arrays import Array

_SIGMA = 1.1  # in the pixels of each level, which are 1, 2, 4, 8 and 16 px
_BANK = 2.8  # how far to each side the surface is read, in the same pixels
_LEAST_TEXTURE = (0.005, 0.009, 0.022, 0.036, 0.05)  # by level: a wide line that is faint is a stain
_MOST_TEXTURE = (1.0, 1.0, 0.045, 0.045, 0.05)  # a wide crack fills so much of a tile that it passes for texture
_LEAST_CLARITY = 1.5
_MOST_PER_LEVEL = 500  # bounds the work in a tile of noise
_CELL = 3
_MARGIN = 8


class Valleys(NamedTuple):
    xy: Array
    along: Array
    """(points, 2) unit vectors."""
    scale_px: Array
    """The size of a pixel of the level that found it: about a third of the line's width."""
    depth: Array
    """Below the lower of its two banks, in log gray."""
    clarity: Array
    """The depth over that of the texture around."""

    def take(self, chosen: Array) -> "Valleys":
        return Valleys(*(column[chosen] for column in self))


def find_valleys(mosaic: Mosaic, tiles: Iterable[int]) -> Valleys:
    """In the frame's pixels. `tiles` must not be empty."""
    return _joined([_in_tile(mosaic, tile) for tile in tiles])


def _joined(parts: list[Valleys]) -> Valleys:
    return Valleys(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _in_tile(mosaic: Mosaic, tile: int) -> Valleys:
    box = mosaic.grid.boxes[tile]
    window = mosaic.window(tile)
    # Plain surface where nothing is held: a mirror would turn every edge along the border into a line.
    cv2.patchNaNs(window, float(np.median(mosaic.pixels[tile][::8, ::8])))
    levels = []
    for level in range(len(_LEAST_TEXTURE)):
        cut = max((APRON_PX >> level) - _MARGIN, 0)
        right, bottom = (((2 * APRON_PX + side) >> level) - cut for side in (box.width, box.height))
        found = _in_level(window[cut:bottom, cut:right], level, (APRON_PX >> level) - cut)
        levels.append(found._replace(xy=(found.xy + cut) * 2**level - APRON_PX))
        window = cv2.pyrDown(window)
    valleys = _deepest_scale(levels)
    valleys = valleys._replace(xy=valleys.xy + np.array(box[:2], np.float32))
    return valleys.take(mosaic.holders(valleys.xy) == tile)


def _in_level(gray: Array, level: int, margin: int) -> Valleys:
    smooth = cv2.log(cv2.GaussianBlur(gray, (7, 7), _SIGMA) + 4)
    xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
    skew, twist = xx - yy, cv2.Sobel(smooth, -1, 1, 1, ksize=3, scale=0.5)
    curvature = xx + yy + cv2.magnitude(skew, twist)  # twice the Hessian's greater eigenvalue
    stride = max(4 >> level, 1)
    bends = np.abs(np.stack([xx, yy])[:, margin:-margin:stride, margin:-margin:stride])
    texture = 3 * float(np.median(bends)) if bends.size else 0
    texture = min(max(texture, _LEAST_TEXTURE[level]), _MOST_TEXTURE[level])

    inner = curvature[3:-3, 3:-3]
    rows, columns = (each + 3 for each in np.divmod(np.flatnonzero(inner > 1.6 * texture), inner.shape[1]))
    angle = np.arctan2(twist[rows, columns], skew[rows, columns]) / 2
    across = np.column_stack([np.cos(angle), np.sin(angle)])
    xy = np.column_stack([columns, rows]).astype(np.float32)
    middle = curvature[rows, columns]
    before, after = look_up(curvature, np.stack([xy - across, xy + across], axis=1)).T
    top = (middle > before) & (middle >= after)
    shift = (after - before)[top] / (2 * (2 * middle - before - after)[top] + 1e-9)
    across = across[top]
    xy, along = xy[top] + shift[:, None] * across, across[:, ::-1] * np.array([-1, 1], np.float32)

    # Both banks must be higher, which an edge fails; and also a little way on, which a pit fails.
    side, onward = (each.ravel().astype(np.float32) for each in np.mgrid[-1:2, -1:2])
    places = np.stack(
        [np.outer(across[:, i], _BANK * side) + np.outer(along[:, i], _BANK * onward) for i in (0, 1)], -1
    )
    left, floor, right = look_up(smooth, xy[:, None] + places).T.reshape(3, 3, -1)
    depth = np.minimum((left - floor).mean(axis=0), (right - floor).mean(axis=0))

    order = np.argsort(-depth, kind="stable")[: np.count_nonzero(depth > _LEAST_CLARITY * texture)]
    cells = (xy[order] // _CELL).astype(int) @ [1, 1024]
    kept = order[np.sort(np.unique(cells, return_index=True)[1])[:_MOST_PER_LEVEL]]
    return Valleys(xy[kept], along[kept], np.full(len(kept), 2**level, np.float32), depth[kept], depth[kept] / texture)


def _deepest_scale(levels: list[Valleys]) -> Valleys:
    """A line shows at several scales, and so does the rubble in a wide one. Only the deepest view is kept."""
    kept = [np.ones(len(each.xy), bool) for each in levels]
    for level, coarse in enumerate(levels):
        for lower, fine in enumerate(levels[:level]):
            if len(coarse.xy) and len(fine.xy):
                dx, dy = (np.subtract.outer(coarse.xy[:, i], fine.xy[:, i]) for i in (0, 1))
                wide, thin = np.nonzero(dx * dx + dy * dy < (2.3 * 2**level) ** 2)
                beaten = coarse.depth[wide] < fine.depth[thin] * 1.15
                kept[level][wide[beaten]] = False
                kept[lower][thin[kept[level][wide]]] = False
    return _joined([each.take(chosen) for each, chosen in zip(levels, kept, strict=True)])
