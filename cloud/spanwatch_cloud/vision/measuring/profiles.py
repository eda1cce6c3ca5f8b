"""Read the darkness across a line, every few pixels along it."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, median_filter

from spanwatch_cloud.vision.measuring.blur import PLACES
from spanwatch_cloud.vision.measuring.mosaic import Mosaic
from spanwatch_shared.arrays import Array

SPACING_PX = 4.0

_MIDDLE = len(PLACES) // 2
_BANK = 6  # samples at each end of a profile that are taken for the surface
_LEAST_DEPTH = 0.02
_STRIDE = 0.55  # in widths
_TAIL, _TAIL_DEPTH = 40, 0.15  # points, and a share of the depth further in
_CHUNK = 8192


class Profiles(NamedTuple):
    """One row for each point of a line. `apparent_px` is NaN where the line could not be read."""

    xy: Array
    apparent_px: Array
    """The width at half depth, blur included."""
    depth: Array
    """The share of light that is lost in the middle."""
    darkness: Array
    """(points, len(PLACES)): the same across the line."""
    unit_px: Array
    """What `PLACES` was multiplied by."""


def read_profiles(mosaic: Mosaic, lines: list[Array]) -> list[Profiles]:
    """Read profiles across lines of (points, 3): x, y and a rough width. Each pass centres and scales the next."""
    for sigma, growth in ((0.6, 1.6), (0.5, 1.3)):
        found = _read_lines(mosaic, [respaced(_without_knots(line), sigma) for line in lines])
        # Unchecked, each wider look at a stain would find it wider still.
        lines = [np.column_stack([each.xy, np.minimum(_steadied(each), growth * each.unit_px)]) for each in found]
    lines = [line[_dark_part(each)] for line, each in zip(lines, found, strict=True)]
    lines = _to_tips(mosaic, [evenly(_without_knots(line)) for line in lines])
    found = _read_lines(mosaic, [respaced(line, 0.3) for line in lines])
    return [each._replace(xy=_smoothed(each.xy, float(np.median(each.unit_px)) / SPACING_PX / 4)) for each in found]


def _dark_part(profiles: Profiles) -> slice:
    """The segmenter carries a line on beyond its tip, where nothing is dark."""

    def overshoot(depth: Array) -> int:
        depth = depth[: min(2 * _TAIL, len(depth) // 2 + 1)]
        is_dark = depth[:_TAIL] >= max(_LEAST_DEPTH, _TAIL_DEPTH * np.quantile(depth, 0.75))
        start = int(np.argmin(np.r_[0, np.cumsum(np.where(is_dark, 3, -1))][:-1]))
        return start + int(np.argmax(depth[start : start + 5] >= np.median(depth[start : start + 12]) / 2))

    depth = np.nan_to_num(profiles.depth)
    start, end = overshoot(depth), len(depth) - overshoot(depth[::-1])
    return slice(start, end) if end - start >= 3 else slice(None)


def _without_knots(line: Array) -> Array:
    """Fine points coil up inside a wide crack or a pit, so no step is left much shorter than the width."""
    line = evenly(line.astype(float))
    line = line[line[:, 2] >= median_filter(line[:, 2], 31, mode="mirror") / 2]
    places, strides_px = (line[:, :2] @ [1, 1j]).tolist(), (_STRIDE * maximum_filter1d(line[:, 2], 5)).tolist()
    kept, (third, second, last), end = [0], [places[0]] * 3, places[-1]
    for index, (place, stride_px) in enumerate(zip(places[1:-1], strides_px[1:-1], strict=True), 1):
        if min(abs(place - last), abs(place - second), abs(place - third), abs(place - end)) >= stride_px:
            kept.append(index)
            third, second, last = second, last, place
    return np.asarray(line[[*kept, -1]])


def _to_tips(mosaic: Mosaic, lines: list[Array]) -> list[Array]:
    """A coarse scale sees a tip only roughly. Each line is carried on to half its width from where the dark ends."""
    ends = np.array([line[::way][[0, min(3, len(line) - 1)]] for line in lines for way in (1, -1)])
    headings = (ends[:, 0, :2] - ends[:, 1, :2]) @ [1, 1j]
    headings /= np.abs(headings) + 1e-9
    width_px = ends[:, :, 2].mean(axis=1)
    onward = np.linspace(-1, 2, 25)
    rays = np.add.outer([-1.2j, 0, 1.2j], onward).ravel()
    gray = mosaic.sample(ends[:, 0, :2], np.outer(headings * width_px, rays)).reshape(len(ends), 3, -1)
    below = np.minimum(gray[:, 0], gray[:, 2]) - gray[:, 1]
    depth = np.median(below[:, onward <= 0], axis=1, keepdims=True)
    ended = ~(below > depth / 2) & (onward > 0)
    more_px = ((onward[ended.argmax(axis=1)] - (onward[1] - onward[0]) / 2 - 0.5) * width_px).clip(0)
    tips = ends[:, 0] + more_px[:, None] * np.column_stack([headings.real, headings.imag, np.zeros(len(ends))])
    return [np.vstack([tips[2 * index], line, tips[2 * index + 1]]) for index, line in enumerate(lines)]


def _steadied(profiles: Profiles) -> Array:
    known = np.flatnonzero(np.isfinite(profiles.apparent_px))
    if len(known) == 0:
        return profiles.unit_px
    widths = median_filter(profiles.apparent_px[known], 7, mode="mirror")
    return np.asarray(np.interp(np.arange(len(profiles.xy)), known, widths))


def respaced(line: Array, sigma: float) -> Array:
    """Give a line even steps, smoothed by `sigma` steps or more: the middle of a wide crack cannot turn sharply."""
    sigma, line = max(sigma, float(np.median(line[:, 2])) / SPACING_PX / 4), evenly(line)
    return np.column_stack([_smoothed(line[:, :2], sigma), line[:, 2]])


def _smoothed(xy: Array, sigma: float) -> Array:
    """Mirrored through its ends, which keeps them where they are."""
    reach = int(4 * sigma + 1)
    padded = np.pad(xy, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, sigma, axis=0)[reach:-reach])


def evenly(line: Array) -> Array:
    """Give a line of (points, 2 or more) steps of about `SPACING_PX`."""
    way = np.r_[0, np.cumsum(np.hypot(*np.diff(line[:, :2], axis=0).T))]
    stops = np.linspace(0, way[-1], max(round(way[-1] / SPACING_PX), 1) + 1)
    return np.column_stack([np.interp(stops, way, column) for column in line.T])


def _read_lines(mosaic: Mosaic, lines: list[Array]) -> list[Profiles]:
    points = np.vstack([np.column_stack([line, np.gradient(line[:, :2], axis=0)]) for line in lines])
    chunks = [_read(mosaic, points[start : start + _CHUNK]) for start in range(0, len(points), _CHUNK)]
    ends = np.cumsum([len(line) for line in lines])[:-1]
    columns = [np.split(np.concatenate(column), ends) for column in zip(*chunks, strict=True)]
    return [Profiles(*parts) for parts in zip(*columns, strict=True)]


def _read(mosaic: Mosaic, points: Array) -> Profiles:
    xy, unit_px = points[:, :2], points[:, 2].clip(2)
    along = (points[:, 3:] / (np.hypot(*points[:, 3:].T)[:, None] + 1e-9)).astype(np.float32)
    across = along[:, ::-1] * np.array([-1, 1], np.float32)
    # Three parallel cuts, so that every pixel along the line counts.
    cuts = np.repeat(np.array([-1j, 0, 1j], np.complex64) * SPACING_PX / 3, len(PLACES))
    offsets = (np.outer(unit_px.astype(np.float32), np.tile(PLACES, 3)) + cuts) * (across[:, :1] + 1j * across[:, 1:])
    gray = mosaic.sample(xy, offsets).reshape(len(xy), 3, -1).mean(axis=1)

    left, right = (np.sort(bank, axis=1)[:, 2:4].mean(axis=1) for bank in (gray[:, :_BANK], gray[:, -_BANK:]))
    blend = ((PLACES + 1) / 2).clip(0, 1)
    darkness = 1 - gray / (np.outer(left, 1 - blend) + np.outer(right, blend)).clip(1)
    readable = np.isfinite(darkness).all(axis=1)
    darkness[~readable] = 0

    # The darkest place near the middle, and the mean of the floor around it: the darkest alone is partly noise.
    soft = gaussian_filter1d(darkness, 1.0, axis=1)
    bottom = _MIDDLE - 5 + soft[:, _MIDDLE - 5 : _MIDDLE + 6].argmax(axis=1)
    rows = np.arange(len(xy))
    start, end = _crossings(darkness, bottom, soft[rows, bottom] / 2)
    centre = np.rint(np.nan_to_num((start + end) / 2, nan=_MIDDLE)).astype(int).clip(1, len(PLACES) - 2)
    depth = (darkness[rows, centre - 1] + darkness[rows, centre] + darkness[rows, centre + 1]) / 3
    start, end = _crossings(darkness, bottom, depth / 2)

    step_px = unit_px * (PLACES[1] - PLACES[0])
    # Banks that differ by more than the depth make an edge, which has no width.
    readable &= (depth > np.maximum(_LEAST_DEPTH, np.abs(left - right) / (left + right + 1))) & (end > start)
    shift = np.where(readable, (start + end) / 2 - _MIDDLE, 0)
    apparent_px = np.where(readable, (end - start) * step_px, np.nan)
    return Profiles(xy + across * (shift * step_px)[:, None], apparent_px, depth, darkness, unit_px)


def _crossings(darkness: Array, bottom: Array, level: Array) -> tuple[Array, Array]:
    """Where each profile first falls to `level` on either side of `bottom`, in samples. NaN if it never does."""
    rows, samples = np.arange(len(darkness)), np.arange(darkness.shape[1])
    light = darkness < level[:, None]
    before = np.where(light & (samples < bottom[:, None]), samples, -1).max(axis=1)
    after = np.where(light & (samples > bottom[:, None]), samples, len(samples)).min(axis=1)

    def between(outer: Array, inward: int) -> Array:
        safe = outer.clip(0, len(samples) - 1)
        low, high = darkness[rows, safe], darkness[rows, (safe + inward).clip(0, len(samples) - 1)]
        share = ((level - low) / (high - low).clip(1e-6)).clip(0, 1)
        return np.where(safe == outer, outer + inward * share, np.nan)

    return between(before, 1), between(after, -1)
