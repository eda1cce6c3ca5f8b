"""Find the points that lie at the bottom of a dark line, at five scales.

Everything is done on the logarithm of the gray level and judged against the texture around, so that
brightness (an offset there) and gamma (a factor) change little.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_cloud.vision.measuring.mosaic import APRON_PX, Mosaic, look_up
from spanwatch_cloud.vision.measuring.segmenter import Segmenter
from spanwatch_shared.arrays import Array

_SIGMA = 1.1  # in the pixels of each level, which are 1, 2, 4, 8 and 16 px
_BANK = 2.8  # how far to each side the surface is read, in the same pixels
_LEAST_TEXTURE = (0.004, 0.008, 0.022, 0.036, 0.05)  # by level: a wide line that is faint is a stain
_AROUND = (65, 49, 25, 21, 15)  # the side of the square over which texture is judged
_GRIT, _GRAIN = 1.7, 1.4  # from a bend to the depth that comes with it
_EVENNESS = 0.45  # the weight of the shallowest of three cuts
_LEAST_CURVATURE = 2.4  # over the texture: a cheap first sieve
_LEAST_CLARITY = 1.5
_MOST_PER_LEVEL = 400  # bounds the work in a tile of noise
_RUBBLE = 0.7  # a wide line with this share of the depth of a much finer one in it is the crack
_CELL = 3  # one point is kept in each square of this side
_MARGIN = 8
_LEAST_ODDS, _EVEN_ODDS = -4.0, -1.0  # log-odds: the first sieve, and where the segmenter neither adds nor takes away
_SOME_ODDS = -2.0  # only the box around these is searched
_ODDS_PER_DEPTH = 5  # so that a dark line is traced even if it is straight
_OWN_SAY, _SEGMENTERS_SAY = 0.5, 0.4  # the powers of a point's own clarity and of its odds
_SEGMENTED_CURVATURE, _SEGMENTED_CLARITY = 1.4, 0.3  # what a point needs, and is granted, by itself
_PROBES = _BANK * np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel().astype(np.complex64)


class Valleys(NamedTuple):
    xy: Array
    """(points, 2) float32, like `along`."""
    along: Array
    """(points, 2) unit vectors."""
    scale_px: Array
    """The size of a pixel of the level that found it: about a third of the line's width."""
    depth: Array
    """Below the lower of its two banks, in log gray."""
    clarity: Array
    """The depth over that of the texture around, raised or lowered by the segmenter."""
    odds: Array
    """The segmenter's log-odds of a crack, or infinity where it was not asked."""

    def take(self, chosen: Array) -> "Valleys":
        return Valleys(*(column[chosen] for column in self))


_NONE = Valleys(*(np.empty(shape, np.float32) for shape in ((0, 2), (0, 2), 0, 0, 0, 0)))


def find_valleys(mosaic: Mosaic, tiles: Iterable[int], segmenter: Segmenter | None = None) -> Valleys:
    """Find the valley points of some tiles, in the frame's pixels. `tiles` must not be empty."""
    parts = []
    for tile in tiles:
        known = remembered(mosaic.fingerprint(tile), segmenter)
        if not known:
            known.append(_in_tile(mosaic, tile, segmenter))
        parts.append(known[0])
    return _joined(parts)


@lru_cache(maxsize=512)
def remembered(_fingerprint: tuple[object, ...], _segmenter: Segmenter | None) -> list[Valleys]:
    """Give the cache slot of one tile's valleys: a frame is traced again as tiles arrive, and few windows change."""
    return []


def _joined(parts: list[Valleys]) -> Valleys:
    return Valleys(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _in_tile(mosaic: Mosaic, tile: int, segmenter: Segmenter | None) -> Valleys:
    box = mosaic.grid.boxes[tile]
    window = mosaic.window(tile)
    # Plain surface where nothing is held: a mirror would turn every edge along the border into a line.
    cv2.patchNaNs(window, float(np.median(mosaic.pixels[tile][::8, ::8])))
    odds = _odds(window, segmenter) if segmenter else []
    levels = []
    for level in range(len(_LEAST_TEXTURE)):
        cut = max((APRON_PX >> level) - _MARGIN, 0)
        right, bottom = (((2 * APRON_PX + side) >> level) - cut for side in (box.width, box.height))
        part = np.s_[cut:bottom, cut:right]
        if level < len(odds):
            found = _in_favoured(window[part], level, odds[level])
        else:
            found = _in_level(window[part], level, None)
        levels.append(found._replace(xy=(found.xy + cut) * 2**level - APRON_PX))
        window = cv2.pyrDown(window)
    valleys = _deepest_scale(levels)
    valleys = valleys._replace(xy=valleys.xy + np.array(box[:2], np.float32))
    return valleys.take(mosaic.holders(valleys.xy) == tile)


def _odds(window: Array, segmenter: Segmenter) -> list[Array]:
    """The segmenter's log-odds over the tile and `_MARGIN`, in the pixels of the three finest levels.

    A wider line fills too much of its view to be judged.
    """
    rim_px, half = APRON_PX - 2 * _MARGIN, _MARGIN // 2
    cells = segmenter(window[rim_px:-rim_px, rim_px:-rim_px])
    fine = cv2.resize(cells[half:-half, half:-half], None, fx=2, fy=2)
    coarse = cv2.dilate(cells, np.ones((3, 3), np.uint8))[::2, ::2]
    return [fine, cells, cv2.copyMakeBorder(coarse, half, half, half, half, cv2.BORDER_REPLICATE)]


def _in_favoured(gray: Array, level: int, odds: Array) -> Valleys:
    """Only the part of the picture in which the segmenter sees something is searched."""
    odds = odds[: gray.shape[0], : gray.shape[1]]
    x, y, width, height = cv2.boundingRect((odds > _SOME_ODDS).view(np.uint8))
    if not width:
        return _NONE
    rim = 2 * _MARGIN
    left, top = max(x - rim, 0), max(y - rim, 0)
    part = np.s_[top : y + height + rim, left : x + width + rim]
    found = _in_level(gray[part], level, odds[part])
    return found._replace(xy=found.xy + np.array([left, top], np.float32))


def _in_level(gray: Array, level: int, odds: Array | None) -> Valleys:
    smooth = cv2.log(cv2.GaussianBlur(gray, (7, 7), _SIGMA) + 4)
    xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
    total, skew, twist = xx + yy, xx - yy, cv2.Sobel(smooth, -1, 1, 1, ksize=3, scale=0.5)
    spread = cv2.magnitude(skew, twist)
    curvature = total + spread  # twice the Hessian's greater eigenvalue
    texture = _texture(total, spread, level)

    if odds is None:
        inner = (curvature > _LEAST_CURVATURE * texture)[3:-3, 3:-3]
    else:
        inner = ((curvature > _SEGMENTED_CURVATURE * texture) & (odds > _LEAST_ODDS))[3:-3, 3:-3]
    if not inner.any():
        return _NONE
    rows, columns = (each + 3 for each in np.divmod(np.flatnonzero(inner), inner.shape[1]))
    flat = rows * gray.shape[1] + columns
    angle = np.arctan2(twist.take(flat), skew.take(flat)) / 2
    # Points and directions are complex numbers here, x + iy.
    across, places = np.cos(angle) + 1j * np.sin(angle), columns.astype(np.float32) + 1j * rows.astype(np.float32)
    middle = curvature.take(flat)
    before, after = look_up(curvature, np.stack([places - across, places + across]))
    top = np.flatnonzero((middle > before) & (middle >= after))
    shift = (after - before)[top] / (2 * (2 * middle - before - after)[top] + 1e-9)
    places, across = places[top] + shift * across[top], across[top]

    # Both banks must be higher, which an edge fails; and also a little way on, which a pit fails.
    left, floor, right = look_up(smooth, places + _PROBES[:, None] * across).reshape(3, 3, -1)
    below = np.minimum(left, right) - floor
    depth = (1 - _EVENNESS) * below.mean(axis=0) + _EVENNESS * below.min(axis=0)
    clarity = depth / texture.take(flat[top])
    verdicts = np.full(len(top), np.inf, np.float32) if odds is None else odds[rows[top], columns[top]]
    if odds is not None:
        favour = verdicts + _ODDS_PER_DEPTH * depth - _EVEN_ODDS
        clarity = 2 * (clarity.clip(_SEGMENTED_CLARITY) / 2) ** _OWN_SAY * np.exp(_SEGMENTERS_SAY * favour)

    clear = np.flatnonzero(clarity > _LEAST_CLARITY)
    if not len(clear):
        return _NONE
    clear = clear[np.argsort(-depth[clear])]
    cells = places.real[clear] // _CELL + 1024 * (places.imag[clear] // _CELL)
    kept = clear[np.sort(np.unique(cells, return_index=True)[1])[:_MOST_PER_LEVEL]]
    xy, along = (each[kept].view(np.float32).reshape(-1, 2) for each in (places, 1j * across))
    return Valleys(xy, along, np.full(len(kept), 2**level, np.float32), depth[kept], clarity[kept], verdicts[kept])


def _texture(total: Array, spread: Array, level: int) -> Array:
    """How deep a valley the surface around each pixel makes by itself.

    Grit and pits bend the surface both ways and a crack only one way, so the lesser bend leaves the crack out.
    A broom finish also bends it one way, but everywhere, so that the median bend holds it.
    """
    lesser = cv2.absdiff(np.abs(total), spread)
    grit = _GRIT * cv2.blur(lesser, (_AROUND[level],) * 2)
    bends = np.abs(total[::5, ::5]).ravel()
    grain = _GRAIN * float(np.partition(bends, len(bends) // 2)[len(bends) // 2]) if level < 2 else 0
    return np.asarray(np.maximum(grit, max(grain, _LEAST_TEXTURE[level])))


def _deepest_scale(levels: list[Valleys]) -> Valleys:
    """A line shows at several scales, and so does the rubble in a wide one. Only the deepest view is kept."""
    kept = [np.ones(len(each.xy), bool) for each in levels]
    for level, coarse in enumerate(levels):
        covered = []
        for lower, fine in enumerate(levels[: level if len(coarse.xy) else 0]):
            dx, dy = (np.subtract.outer(coarse.xy[:, i], fine.xy[:, i]) for i in (0, 1))
            wide, thin = np.nonzero(dx * dx + dy * dy < (2.3 * 2**level) ** 2)
            beaten = coarse.depth[wide] < fine.depth[thin] * (1.15 if level - lower == 1 else _RUBBLE)
            kept[level][wide[beaten]] = False
            covered.append((wide, thin))
        for lower, (wide, thin) in enumerate(covered):
            kept[lower][thin[kept[level][wide]]] = False
    return _joined([each.take(chosen) for each, chosen in zip(levels, kept, strict=True)])
