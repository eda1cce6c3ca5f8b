"""Random fields, paths and their rendering."""

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_shared.arrays import Array

Shape = tuple[int, ...]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def clouds(rng: Generator, shape: Shape, scale_px: float) -> Array:
    """Make smooth float32 noise of about unit spread, whose blobs are about `scale_px` wide."""
    coarse = rng.standard_normal([int(side / scale_px) + 2 for side in shape], np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def waver(rng: Generator, points: int, period: float) -> Array:
    """Make smooth noise of about unit spread along a path, with a knot every `period` points."""
    knots = rng.standard_normal(int(points / period) + 2)
    return np.asarray(np.interp(np.linspace(0, len(knots) - 1, points), np.arange(len(knots)), knots))


def path_through(rng: Generator, centre: Array, angle: float, length_px: float, jag: float, bend: float) -> Array:
    """Make a path of (points, 2), 2 px apart. `jag` turns it at every scale, as a crack does; `bend` only slowly."""
    points = max(4, int(length_px / 2))
    heading = angle + bend * waver(rng, points, 90)
    if jag:
        heading += jag * (0.9 * waver(rng, points, 1.5) + waver(rng, points, 5) + 0.7 * waver(rng, points, 18))
    path = np.cumsum(2 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    return np.asarray(path - path[points // 2] + centre)


def stroke(shape: Shape, path: Array, width_px: Array | float, opacity: Array | float = 1.0) -> Array:
    """Render the share of each pixel that a line covers, times `opacity`. That and the width may vary along it."""
    canvas = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    widths = np.broadcast_to(2 * np.asarray(width_px), len(path))
    # OpenCV draws only odd widths truly, so the opacity makes up the difference.
    drawn = 2 * np.ceil((widths - 1) / 2).clip(0).astype(int) + 1
    levels = (255 * np.clip(opacity, 0, 1) * np.where(drawn < 8, widths / drawn, 1)).tolist()
    points = np.rint(2 * path).astype(int).tolist()
    for start, end, level, thickness in zip(points, points[1:], levels, drawn.tolist(), strict=False):
        cv2.line(canvas, start, end, level, max(1, thickness - 1))
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def blurred(field: Array, sigma_px: float) -> Array:
    if sigma_px > 3:  # a box is much cheaper at this size, and looks the same
        return cv2.blur(cv2.blur(field, (int(2.4 * sigma_px),) * 2), (int(2.4 * sigma_px),) * 2)
    return cv2.GaussianBlur(field, (0, 0), sigma_px)


def shifted(field: Array, dx: int, dy: int) -> Array:
    height, width = field.shape
    margin = max(abs(dx), abs(dy))
    padded = cv2.copyMakeBorder(field, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
    return padded[margin - dy : margin - dy + height, margin - dx : margin - dx + width]
