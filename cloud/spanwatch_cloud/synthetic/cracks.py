"""Draw a crack of known width on a float32 picture, in place."""

import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import blurred, clouds, log_uniform, path_through, shifted, stroke, waver
from spanwatch_shared.arrays import Array


def draw_crack(
    rng: Generator, picture: Array, centre: Array, angle: float, length_px: float, width_px: float, depth: float
) -> Array:
    """Draw a crack that swallows the share `depth` of the light. Returns the (points, 2) of its centre lines."""
    zoom = max(1.0, width_px / rng.uniform(4, 10))  # a wide crack is a narrow one seen from close by
    path = path_through(rng, np.zeros(2), angle, length_px / zoom, rng.uniform(0.2, 0.6), rng.uniform(0, 0.25))
    path = path * zoom + centre
    cover = _gap(rng, picture, path, width_px)
    if rng.random() < 0.25:
        turn = rng.choice([-1, 1]) * rng.uniform(0.4, 1.4)
        branch = path_through(rng, centre, angle + turn, length_px * rng.uniform(0.15, 0.5), 0.45, 0.2)
        branch += path[rng.integers(len(path) // 4, 3 * len(path) // 4)] - branch[0]
        cover = np.maximum(cover, _gap(rng, picture, branch, min(width_px * rng.uniform(0.4, 0.9), 8)))
        path = np.vstack([path, branch])
    cover = blurred(cover, log_uniform(rng, 0.45, 1.1))
    if width_px > 5:  # rubble inside
        cover *= (1 - rng.uniform(0, 0.2) * np.abs(clouds(rng, picture.shape, rng.uniform(3, 12)))).clip(0.3, 1)
    gain = 1 - depth * cover
    if rng.random() < 0.35:  # a lip that catches the light
        lip = shifted(cover, *(int(step) for step in rng.integers(-2, 3, 2)))
        gain += rng.uniform(0.1, 0.35) * depth * (lip - cover).clip(0)
    if rng.random() < 0.25:  # damp or lime along it
        halo = blurred(cover, rng.uniform(3.5, 10))
        gain *= 1 + rng.uniform(-0.16, 0.1) * halo / max(float(halo.max()), 1e-3)
    picture *= gain
    return path


def _gap(rng: Generator, picture: Array, path: Array, width_px: float) -> Array:
    points = len(path)
    swell = rng.uniform(0.1, 0.35) * (waver(rng, points, 3) + waver(rng, points, 16))
    taper = np.minimum(1, 0.3 + np.minimum(np.arange(points), np.arange(points)[::-1]) / 15)
    opacity = 1 - rng.uniform(0, 0.45 if width_px < 4 else 0.1) * np.abs(waver(rng, points, rng.uniform(3, 12)))
    return stroke(picture.shape, path, width_px * np.exp(swell * (0.6 if width_px > 8 else 1)) * taper, opacity)
