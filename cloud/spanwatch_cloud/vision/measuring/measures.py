"""A trace in a few numbers: its length, its direction, and its typical and greatest width."""

from dataclasses import dataclass
from math import hypot
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch_cloud.vision.measuring.blur import apparent_width_px, true_width_px
from spanwatch_cloud.vision.measuring.trace import Trace, length_px
from spanwatch_shared.arrays import Array

_RESOLVED_PX = 1.5  # an interval that reaches under this may be a blurred hairline's
_STRETCH = 13  # points, which is about 50 px
_NARROW_POINTS = 3  # so many in a stretch may be narrower than it counts as
_LUCK = 2.0  # by how many times the noise of a point a stretch can lead by chance
_ERROR_PX, _ERROR_SHARE = 0.15, 0.026  # what averaging does not remove, at 90%


class Width(NamedTuple):
    """A 90% interval in px. No `best` if it may be a hairline: a faint wide line and a dark thin one look alike."""

    low: float
    best: float | None
    high: float


@dataclass(frozen=True)
class Measures:
    length_px: float
    """Branches included."""
    direction_deg: float
    """0 is horizontal in the picture and 90 vertical, counter-clockwise up to 180."""
    typical: Width
    greatest: Width
    """Of the widest stretch of about 40 px or more, so that a pit does not count."""


def measure(trace: Trace) -> Measures | None:
    """Measure a trace's length, direction and widths. None if nothing was traced, or no width could be read."""
    by_line = [widths for line in trace.lines if len(widths := line[np.isfinite(line[:, 2]), 2].astype(float))]
    if not by_line:
        return None
    every = np.concatenate(by_line)
    widest = _widest(by_line)
    return Measures(
        sum(length_px(line) for line in trace.lines),
        _direction_deg(trace),
        typical := _width(trace, every),
        _no_less(_width(trace, widest), typical) if np.median(widest) > np.median(every) else typical,
    )


def _direction_deg(trace: Trace) -> float:
    """The long axis of each line's points, the longer lines counting for more."""
    spread = sum(np.cov(line[:, :2].T.astype(float)) / len(line) for line in trace.lines if len(line) > 1) + np.eye(2)
    return round(float(np.degrees(np.arctan2(-2 * spread[0, 1], spread[0, 0] - spread[1, 1]))) / 2, 2) % 180


def _widest(by_line: list[Array]) -> Array:
    """The widths in every stretch that cannot be told from the widest. That one alone would be the luckiest noise."""
    long_enough = [widths for widths in by_line if len(widths) >= _STRETCH]
    if not long_enough:
        return np.concatenate(by_line)
    every = np.concatenate(long_enough)
    starts = np.cumsum([0, *(len(widths) for widths in long_enough)])
    stretches = np.vstack([sliding_window_view(np.arange(*ends), _STRETCH) for ends in sliding_window_view(starts, 2)])
    levels = np.sort(every[stretches], axis=1)[:, _NARROW_POINTS]
    near = every[stretches[levels >= 0.8 * levels.max()]]
    noise_px = 1.05 * np.median(np.abs(near[:, 3:] - near[:, :-3]))
    margin_px = min(_LUCK * noise_px, 0.2 * levels.max())
    return np.asarray(every[np.unique(stretches[levels >= levels.max() - margin_px])])


def _width(trace: Trace, widths: Array) -> Width:
    best = float(np.median(widths))
    least_blur_px, blur_px, most_blur_px = trace.blur_px
    apparent_px = apparent_width_px(best, blur_px)
    scatter_px = 1.48 * float(np.median(np.abs(widths - best)))
    # The median's standard error at 90%, with every third point taken as independent.
    error_px = hypot(_ERROR_PX + _ERROR_SHARE * best, 1.64 * 1.25 * scatter_px / np.sqrt(max(len(widths) / 3, 1)))
    # A line cannot be thinner than a black one that swallows as much light.
    black_px = best * trace.darkness
    low = max(float(true_width_px(apparent_px, most_blur_px)), black_px) - error_px
    high = best + hypot(float(true_width_px(apparent_px, least_blur_px)) - best, error_px)
    if low < _RESOLVED_PX:
        return Width(max(min(low, black_px - error_px), 0.0), None, high)
    return Width(low, best, high)


def _no_less(width: Width, other: Width) -> Width:
    return Width(max(width.low, other.low), width.best, max(width.high, other.high))
