"""Turn the profiles of a crack's lines into widths, with the blur taken out."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from spanwatch_cloud.vision.measuring.blur import PLACES, estimate_blur_px, true_width_px
from spanwatch_cloud.vision.measuring.profiles import SPACING_PX, Profiles
from spanwatch_shared.arrays import Array

_STRETCH = 12  # points whose profiles are averaged to judge the blur
_MOST_STRETCHES = 24
_THIN, _RESOLVED = 3.0, 4.5  # apparent widths, in blurs
_WIDER = 1.3
_SOFT_FROM_PX, _SOFT_BULGE, _SHARP = 11, 2.5, 0.75
_STAIN_DEPTH = (1.0, 0.5)  # beside a thin crack and a resolved one, as a share of its depth


class Widths(NamedTuple):
    by_line: list[Array]
    blur_px: tuple[float, float, float]
    darkness: float


def find_widths(lines: list[Profiles]) -> Widths:
    every = Profiles(*(np.concatenate(column) for column in zip(*lines, strict=True)))
    apparent_px = np.concatenate([_without_tips(line.apparent_px, line.unit_px) for line in lines])
    ends = np.cumsum([len(line.xy) for line in lines])[:-1]
    known = np.isfinite(apparent_px)
    if np.count_nonzero(known) < 3:
        return Widths(np.split(np.full(len(known), np.nan), ends), (1.0, 1.0, 1.0), 0.0)
    blur_px = _blur_px(every, known)

    # The shape of a thin line says little about its width, but the light that it swallows is in proportion to it.
    # So one darkness is worked out for the crack, and a thin point is as wide as it must be to swallow that much.
    lost_px = apparent_px * every.depth
    resolved = ((apparent_px / blur_px[1] - _THIN) / (_RESOLVED - _THIN)).clip(0, 1)
    plain = known & (every.depth >= 0.7 * np.quantile(every.depth[known], 0.75))
    typical_px = float(true_width_px(float(np.median(apparent_px[plain])), blur_px[1]))
    darkness = min(float(np.median(lost_px[plain])) / typical_px, 1.0)
    by_light = np.minimum(lost_px / darkness, apparent_px)
    widths = resolved * true_width_px(apparent_px, blur_px[1]) + (1 - resolved) * by_light
    # A crack is no paler where it is wider, and a thin one is darker. What is wide and pale is a stain on its way.
    usual_px, usual_depth = np.median(apparent_px[plain]), np.median(every.depth[plain])
    pale = every.depth < usual_depth * np.interp(usual_px / blur_px[1], (_THIN, _RESOLVED), _STAIN_DEPTH)
    widths[pale & (apparent_px > _WIDER * usual_px)] = np.nan
    widths[(apparent_px > max(_SOFT_FROM_PX, _SOFT_BULGE * np.median(apparent_px[known]))) & _is_soft(every)] = np.nan
    return Widths(np.split(widths, ends), blur_px, darkness)


def _is_soft(every: Profiles) -> Array:
    """An opening has sharp edges. Damp and rust fade out."""
    inner, outer = (every.darkness[:, np.abs(np.abs(PLACES) - place) < 0.01].mean(axis=1) for place in (0.25, 0.75))
    return np.asarray(median_filter((inner - outer) / every.depth.clip(0.01), 15, mode="mirror") < _SHARP)


def _without_tips(apparent_px: Array, unit_px: Array) -> Array:
    """Within its own width of an end, a line is rounded off or runs into another."""
    steps = np.arange(len(apparent_px))
    return np.where(np.minimum(steps, steps[::-1]) * SPACING_PX < unit_px / 2, np.nan, apparent_px)


def _blur_px(every: Profiles, known: Array) -> tuple[float, float, float]:
    """From the darkest stretches, leaving out the points where a pit or a chip disturbs the profile."""
    steady = known & (np.abs(every.apparent_px / every.unit_px - 1) < 0.25)
    points = np.flatnonzero(steady if steady.any() else known)
    stretches = np.array_split(points, max(len(points) // _STRETCH, 1))
    depths = np.array([every.depth[each].mean() for each in stretches])
    darkest = np.argsort(-depths, kind="stable")[:_MOST_STRETCHES]
    profiles, apparent_px = [], []
    for index in darkest[depths[darkest] >= depths.max() / 2]:
        chosen = stretches[index]
        stretch = np.median(every.apparent_px[chosen] / every.unit_px[chosen])
        profiles.append(np.interp(PLACES * stretch, PLACES, every.darkness[chosen].mean(axis=0)))
        apparent_px.append(np.median(every.apparent_px[chosen]))
    return estimate_blur_px(np.array(profiles), np.array(apparent_px))
