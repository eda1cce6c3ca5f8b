"""Draw what people and cameras write on concrete, on a float32 picture, in place."""

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import blurred, clouds, log_uniform, path_through, stroke, waver
from spanwatch_shared.arrays import Array

_CHARACTERS = list("0123456789" * 4 + "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdeghkmnrstwxyz.,-:/")


def handwriting(rng: Generator, picture: Array) -> None:
    """Draw letters and digits in pen, marker or spray, bent as a hand would."""
    size_px = log_uniform(rng, 14, 260)
    cover = _text(rng, picture, size_px, rng.choice([rng.normal(0, 12), rng.uniform(0, 360)]))
    rows, columns = np.indices(picture.shape, np.float32)
    across, down = (each + 0.05 * size_px * clouds(rng, picture.shape, size_px / 2) for each in (columns, rows))
    cover = cv2.remap(cover, across, down, cv2.INTER_LINEAR)
    if (thinner := int(size_px * rng.uniform(0, 0.065))) > 1:
        cover = cv2.erode(cover, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (thinner, thinner)))
    _ink(rng, picture, cover, size_px / 14)


def scribble(rng: Generator, picture: Array) -> None:
    """Draw the loops, hooks and zigzags of a tag."""
    width_px, cover = log_uniform(rng, 1.2, 30), np.zeros_like(picture)
    for _ in range(rng.integers(1, 5)):
        points = int(rng.uniform(30, 120) + 4 * width_px)
        period = rng.uniform(8, 30) + 1.5 * width_px
        corners = np.cumsum((rng.random(points) < 0.4 / period) * rng.normal(0, 2, points))
        heading = rng.uniform(0, 7) + corners + np.cumsum(waver(rng, points, period)) * rng.uniform(0.3, 2) / period
        path = np.cumsum(2 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        path += rng.uniform(0, 1, 2) * picture.shape[::-1] - path[points // 2]
        cover = np.maximum(cover, stroke(picture.shape, path, width_px * np.exp(0.12 * waver(rng, points, 25))))
    _ink(rng, picture, cover, width_px)


def pointer(rng: Generator, picture: Array, at: Array) -> None:
    """Draw an inspector's pen stroke that ends at a point, or crosses it."""
    width_px = log_uniform(rng, 2, 18)
    path = path_through(rng, np.zeros(2), rng.uniform(0, 7), rng.uniform(60, 300), 0.02, log_uniform(rng, 0.03, 0.6))
    _ink(rng, picture, stroke(picture.shape, path + at - path[rng.choice([0, len(path) // 2])], width_px), width_px)


def burnt_in(rng: Generator, picture: Array) -> None:
    """Draw a camera's clock or caption: level, crisp, and often outlined."""
    cover = _text(rng, picture, size_px := log_uniform(rng, 12, 130), 0)
    level = rng.choice([0, 255, rng.uniform(0, 255)])
    if rng.random() < 0.7:
        reach = 3 + 2 * int(size_px * rng.uniform(0, 0.06))
        picture += cv2.dilate(cover, np.ones((reach, reach))) * (255 * (level < 60) - picture)
    picture += cover * (level - picture)


def _text(rng: Generator, picture: Array, size_px: float, degrees: float) -> Array:
    canvas: Array = np.zeros(picture.shape, np.uint8)
    font, thickness = int(rng.integers(8)), max(1, round(size_px * rng.uniform(0.03, 0.1)))
    for _ in range(rng.integers(1, 3)):
        corner = (rng.uniform(-0.2, 0.7) * canvas.shape[1], rng.uniform(0.1, 1) * canvas.shape[0] + size_px / 3)
        words = "".join(rng.choice(_CHARACTERS, rng.integers(1, 12)))
        cv2.putText(canvas, words, [int(each) for each in corner], font, size_px / 22, 255, thickness, cv2.LINE_AA)
    turn = cv2.getRotationMatrix2D((canvas.shape[1] / 2, canvas.shape[0] / 2), float(degrees), 1)
    return cv2.warpAffine(canvas, turn, canvas.shape[::-1]).astype(np.float32) / 255


def _ink(rng: Generator, picture: Array, cover: Array, width_px: float) -> None:
    """A pen skips over the grain and bleeds into it, and spray has a soft, speckled rim."""
    grain = clouds(rng, picture.shape, rng.uniform(1.3, 4))
    if width_px > 7 and rng.random() < 0.4:
        cover = blurred(cover, width_px * rng.uniform(0.15, 0.4))
        cover = cover + rng.uniform(0.2, 1) * grain * cover * (1 - cover)
    elif rng.random() < 0.6:
        cover = (blurred(cover, min(width_px / 4, 1.5)) * (1 + rng.uniform(0, 0.35) * grain) - 0.2) * 1.5
    cover = cover.clip(0, 1) * (1 - rng.uniform(0, 0.35) * np.abs(clouds(rng, picture.shape, log_uniform(rng, 2, 40))))
    picture *= 1 - rng.uniform(0.2, 0.9) * blurred(cover.clip(0), log_uniform(rng, 0.5, 1.3))
