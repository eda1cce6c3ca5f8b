"""Snap a line that a person has drawn to the crack beside it."""

import numpy as np
from scipy.ndimage import gaussian_filter

from spanwatch_cloud.vision.measuring.mosaic import APRON_PX, Mosaic, sample_overview
from spanwatch_cloud.vision.measuring.profiles import respaced
from spanwatch_cloud.vision.measuring.ridges import Ridges
from spanwatch_shared.arrays import Array

_SIGMAS_PX = np.array([0.8, 1.6, 3.2, 6.4, 12.8])
_BANK_SIGMAS = 2.5
_WANDER = 0.15  # how far a crack may stray from the line between two clicks, as a share of its length
_MOST_REACH_PX = APRON_PX - 32
_SWERVE = 5  # px across, for each step along
_SWERVE_COST, _STRAY_COST = 0.02, 0.15  # against a darkness of about 1 on the crack
_SURE_ODDS = 9


def corridor_px(drawn: Array, reach_px: float) -> int:
    """Give how far to each side of a drawn line its crack is looked for."""
    return int(min(max(reach_px, _WANDER * np.hypot(*np.diff(drawn, axis=0).T).max()), _MOST_REACH_PX))


def snap(mosaic: Mosaic, drawn: Array, reach_px: float) -> Ridges:
    """Find the darkest course near a line of (points, 2). Where no pixels are held, the overview guides it."""
    reach, margin = corridor_px(drawn, reach_px), APRON_PX - _MOST_REACH_PX
    guide = respaced(np.column_stack([drawn, np.ones(len(drawn))]), 3)[:, :2]
    ahead = np.gradient(guide, axis=0) @ [1, 1j]
    ahead /= np.abs(ahead) + 1e-9
    offsets = np.outer(1j * ahead, np.arange(-reach - margin + 1, reach + margin))
    strip = mosaic.sample(guide, offsets.astype(np.complex64))
    coarse = sample_overview(mosaic.grid, mosaic.overview, (guide @ [1, 1j])[:, None] + offsets)
    inner = np.s_[margin - 1 : 1 - margin]
    darkness = _darkness(np.log(np.where(np.isnan(strip), coarse, strip) + 16))[..., inner]
    best = darkness.max(axis=0)
    stray = _STRAY_COST * np.linspace(-1, 1, best.shape[1]) ** 2
    course, steps = (
        _best_course((best / (np.median(best.max(axis=1)) + 0.01)).clip(0, 1.5) - stray),
        np.arange(len(guide)),
    )
    places = (guide @ [1, 1j]) + offsets[:, inner][steps, course]
    width_px = 2 * _SIGMAS_PX[np.median(darkness[:, steps, course], axis=1).argmax()]
    xy, along = (each.astype(np.complex64).view(np.float32).reshape(-1, 2) for each in (places, ahead))
    return Ridges(xy, along, *(np.full(len(xy), each, np.float32) for each in (width_px, _SURE_ODDS, -_SURE_ODDS, 1)))


def _darkness(strip: Array) -> Array:
    """At each scale, how much darker a place is than the darker of its banks, so that an edge counts for nothing."""
    scales = []
    for sigma in _SIGMAS_PX:
        soft, bank = gaussian_filter(strip, (sigma / 8, sigma), mode="nearest"), round(_BANK_SIGMAS * sigma)
        padded = np.pad(soft, ((0, 0), (bank, bank)), "edge")
        banks = np.minimum(padded[:, : -2 * bank], padded[:, 2 * bank :])
        scales.append((banks - soft) / sigma**0.2)
    return np.array(scales)


def _best_course(worth: Array) -> Array:
    """By dynamic programming: the column in each row, such that their worth is greatest and they swerve little."""
    swerves, columns = np.arange(-_SWERVE, _SWERVE + 1), np.arange(worth.shape[1])
    sources = (columns + swerves[:, None]).clip(0, columns[-1])
    total, came_from = worth[0], []
    for row in worth[1:]:
        options = total[sources] - _SWERVE_COST * swerves[:, None] ** 2
        came_from.append(sources[options.argmax(axis=0), columns])
        total = options.max(axis=0) + row
    course = [int(total.argmax())]
    for sources_of_row in reversed(came_from):
        course.append(sources_of_row[course[-1]])
    return np.array(course[::-1])
