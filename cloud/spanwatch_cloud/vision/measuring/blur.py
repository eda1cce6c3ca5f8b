"""What blur does to a dark band, and how much of it a picture has.

Across a crack the darkness is a box of the crack's width, blurred by a Gaussian. Where the box is much wider than
the blur, its width at half depth is the crack's. Where it is not, the blur must be known to take it out.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr

from spanwatch_shared.arrays import Array

PLACES = np.linspace(-2, 2, 33, dtype=np.float32)
"""Where a profile is read, in widths at half depth from its middle."""

_USUAL_BLUR_PX, _BLUR_SPREAD = 1.2, 0.6  # a log-normal prior
_SHAPES = np.geomspace(0.15, 100, 128)  # width over blur
_MISFIT = 0.004  # no real profile is nearer to the model than this share of its depth
_RINGING_PX = 0.045  # JPEG squares the shoulders of a thin line, by about this much lost light
_FAINT_RARITY = 1.5  # the power by which a darkness under 0.4 gets less likely
_FREEDOM = 12  # independent values in a profile
_MOST_STRETCHES = 3  # they share their faults, so more of them bring no more certainty


def _band(x: Array, shape: Array) -> Array:
    return np.asarray(ndtr(x + shape / 2) - ndtr(x - shape / 2))


@cache
def _half_widths() -> Array:
    """The width at half depth of each shape, in blurs."""
    low, high = np.zeros_like(_SHAPES), _SHAPES + 3
    for _ in range(30):
        middle = (low + high) / 2
        inside = _band(middle, _SHAPES) > _band(0 * middle, _SHAPES) / 2
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return low + high


def apparent_width_px(width_px: Array | float, blur_px: float) -> Array:
    """Give the width at half depth of a blurred band."""
    return np.asarray(np.maximum(np.interp(width_px / blur_px, _SHAPES, _half_widths()) * blur_px, width_px))


def true_width_px(apparent_px: Array | float, blur_px: float) -> Array:
    """Take the blur out of an apparent width. The result is near 0 if the blur alone explains the width."""
    ratio = apparent_px / blur_px
    return np.asarray(apparent_px * np.interp(ratio, _half_widths(), _SHAPES / _half_widths()))


def estimate_blur_px(profiles: Array, apparent_px: Array) -> tuple[float, float, float]:
    """Estimate the 5th, 50th and 95th percentile of the blur's sigma.

    `profiles` (stretches, len(PLACES)) is the share of light lost across stretches whose widths are `apparent_px`.
    """
    models = _band(PLACES * _half_widths()[:, None], _SHAPES[:, None])
    models -= models.mean(axis=1, keepdims=True)
    even = (profiles + profiles[:, ::-1]) / 2
    even -= even.mean(axis=1, keepdims=True)
    darkness = even @ models.T / (models**2).sum(axis=1)
    misfits = ((even**2).sum(axis=1, keepdims=True) - darkness**2 * (models**2).sum(axis=1)).clip(0) / len(PLACES)
    misfits += (_MISFIT * np.ptp(even, axis=1) + _RINGING_PX / apparent_px)[:, None] ** 2
    fits = -_FREEDOM / 2 * np.log(misfits / misfits.min(axis=1, keepdims=True))

    # Each shape that the middle stretch could have implies a blur, and that a shape for every other stretch.
    middle = np.argsort(apparent_px)[(len(apparent_px) - 1) // 2]
    blurs_px = apparent_px[middle] / _half_widths()
    suits = [np.interp(width / blurs_px, _half_widths(), fit) for width, fit in zip(apparent_px, fits, strict=True)]
    belief = np.mean(suits, axis=0) * min(len(suits), _MOST_STRETCHES)
    belief -= (np.log(blurs_px / _USUAL_BLUR_PX) / _BLUR_SPREAD) ** 2 / 2
    # No crack swallows more than all the light, which rules out the thinnest shapes for a dark line.
    dark = darkness[middle].clip(0.01)
    belief += _FAINT_RARITY * np.log(dark.clip(max=0.4)) - ((dark - 0.8).clip(0) / 0.12) ** 2 / 2
    weights = np.exp(belief - belief.max())
    high, best, low = np.interp([0.05, 0.5, 0.95], (np.cumsum(weights) - weights / 2) / weights.sum(), blurs_px)
    return float(low), float(best), float(high)
