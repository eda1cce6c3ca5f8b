"""One piece of concrete with known cracks, photographed again and again."""

from datetime import datetime, timedelta

import cv2
import numpy as np

from spanwatch_shared.pictures.video import as_jpeg
from tests.support.cracks import draw_known_crack
from tests.support.spoil import noisy

MARGIN_PX = 200


def day(number):
    """Visits are a month apart."""
    return datetime.fromisoformat("2022-01-15T12:00Z") + timedelta(days=30 * number)


def revisit(rng, concrete, cracks, number, position=None, shift_px=60, turn_deg=5, zoom=0.1):
    """A JPEG of all but the margin, and the (2, 3) map to it. Each crack is (path, width in px, contrast)."""
    for path, width_px, contrast in cracks:
        left, top = np.maximum(path.min(axis=0).astype(int) - 40, 0)
        part = np.s_[top : int(path[:, 1].max()) + 40, left : int(path[:, 0].max()) + 40]
        concrete = concrete.copy()
        concrete[part] = draw_known_crack(concrete[part], path - [left, top], width_px, contrast)
    height, width = concrete.shape
    warp = cv2.getRotationMatrix2D(
        (width / 2, height / 2), rng.uniform(-turn_deg, turn_deg), 1 + rng.uniform(-zoom, zoom)
    )
    warp[:, 2] += rng.uniform(-shift_px, shift_px, 2) - MARGIN_PX
    size = width - 2 * MARGIN_PX, height - 2 * MARGIN_PX
    seen = cv2.warpAffine(concrete, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    tones = np.float32(255 * (np.arange(256) / 255) ** rng.uniform(0.8, 1.25) * rng.uniform(0.6, 1.1))
    light = cv2.resize(np.float32(rng.uniform(0.85, 1.1, (2, 3))), size)
    gray = cv2.convertScaleAbs(noisy(cv2.LUT(seen, tones) * light, 1.5, rng.integers(2**32)))
    return as_jpeg(gray, day(number), position), warp
