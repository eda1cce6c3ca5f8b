"""One piece of concrete, as a fixed camera sees it again and again."""

from functools import cache
from itertools import count

import cv2
import numpy as np

from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from tests.support.spoil import noisy

_exposures = count()


@cache
def wall(seed=0, cracks=0, width=1100, height=900):
    return draw_concrete(seed, width, height, cracks)


def with_line(gray, width_px=1.0, depth=0.35, length_px=120):
    """A meandering line, down from a point in the middle."""
    down = np.arange(length_px)
    points = np.column_stack([500 + 6 * np.sin(down / 9) + down / 5, 350 + down])
    fine = np.zeros((4 * gray.shape[0], 4 * gray.shape[1]), np.uint8)
    cv2.polylines(fine, [np.int32(4 * points)], False, 255, round(4 * width_px) - 1)
    cover = cv2.GaussianBlur(cv2.resize(fine, gray.shape[::-1], interpolation=cv2.INTER_AREA) / 255, (0, 0), 0.6)
    return np.uint8(gray * (1 - depth * cover))


def exposure(gray, light=1.0, shift=(0, 0), size=(900, 700)):
    """Each has its own noise."""
    moved = cv2.warpAffine(
        gray, np.float32([[1, 0, shift[0] - 100], [0, 1, shift[1] - 100]]), size, flags=cv2.INTER_CUBIC
    )
    return np.uint8(np.rint(noisy(moved * np.float32(light), 1.5, next(_exposures))).clip(0, 255))


def snapshot(gray, **options):
    return as_jpeg(exposure(gray, **options))
