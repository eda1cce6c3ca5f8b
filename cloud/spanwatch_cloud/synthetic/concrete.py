"""Whole drawn photos of concrete."""

import cv2
import numpy as np

from spanwatch_cloud.synthetic.cracks import draw_crack
from spanwatch_cloud.synthetic.lookalikes import pits
from spanwatch_cloud.synthetic.strokes import clouds
from spanwatch_shared.arrays import Gray


def draw_concrete(seed: int, width: int, height: int, cracks: int) -> Gray:
    """Draw a photo of concrete. Its cracks are 2 to 5 px wide, and run down the picture side by side."""
    rng = np.random.default_rng(seed)
    shape = (height, width)
    layers = ((300, 6), (70, 3), (14, 2), (4, 2.5), (1.6, 2.5))
    picture = np.asarray(172 + sum(gain * clouds(rng, shape, scale_px) for scale_px, gain in layers), np.float32)
    pits(rng, picture)
    for index in range(cracks):
        centre = np.array([width * (index + 0.5) / cracks, height * rng.uniform(0.4, 0.6)])
        angle = np.pi / 2 + rng.uniform(-0.5, 0.5) / cracks
        draw_crack(rng, picture, centre, angle, height * rng.uniform(0.8, 1.3), rng.uniform(2, 5), 0.65)
    return cv2.convertScaleAbs(picture)


def as_jpeg(gray: Gray) -> bytes:
    return cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
