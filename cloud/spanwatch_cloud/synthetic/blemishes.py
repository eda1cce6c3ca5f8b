"""Draw what spoils the reading of a crack's width on a float32 picture, in place."""

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import blurred, clouds, log_uniform, shifted
from spanwatch_shared.arrays import Array


def chip(rng: Generator, picture: Array, at: Array, radius_px: float, angle: float, length: float = 1) -> Array:
    """Draw a hole, or a chip that is `length` times as long as it is wide. Returns the share that it covers."""
    turns = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    radii = radius_px * np.exp(rng.uniform(0.03, 0.3) * rng.standard_normal(len(turns)))
    rim = radii * (length * np.cos(turns) + 1j * np.sin(turns)) * np.exp(1j * angle)
    canvas = np.zeros(picture.shape, np.uint8)
    cv2.fillPoly(canvas, [(8 * (np.column_stack([rim.real, rim.imag]) + at)).astype(np.int32)], 255, cv2.LINE_AA, 3)
    cover = blurred(canvas.astype(np.float32) / 255, log_uniform(rng, 0.6, 1.6))
    # A shallow one is lit, but for the shadow of one rim.
    lit = cover * shifted(cover, *(int(step) for step in rng.normal(0, 0.5 * radius_px + 1, 2)))
    floor = 1 + rng.uniform(0, 0.35) * clouds(rng, picture.shape, rng.uniform(2, 8))
    shade = rng.uniform(0.3, 0.85) * (cover - rng.uniform(0, 1) * lit) * floor
    picture *= (1 - shade).clip(0.05)
    return cover


def band(rng: Generator, picture: Array, distance_px: Array, reach_px: float) -> None:
    """Draw damp, rust or lime that has spread `reach_px` from a line."""
    edge = reach_px * np.exp(
        rng.uniform(0.05, 0.4) * clouds(rng, picture.shape, rng.uniform(25, 90))
        + rng.uniform(0, 0.15) * clouds(rng, picture.shape, rng.uniform(3, 10))
    )
    cover = ((1 - distance_px / edge) * log_uniform(rng, 1, 8)).clip(0, 1)
    mottle = 1 + rng.uniform(0, 0.25) * clouds(rng, picture.shape, rng.uniform(4, 30))
    picture *= (1 + rng.choice([-1, -1, 0.8]) * rng.uniform(0.12, 0.55) * cover * mottle).clip(0.1)


def roughen(rng: Generator, picture: Array) -> None:
    """Give the surface the relief of render or bare aggregate, in raking light."""
    grain_px = log_uniform(rng, 1.8, 9)
    height = clouds(rng, picture.shape, grain_px) + 0.6 * clouds(rng, picture.shape, 2.3 * grain_px)
    step = max(1, round(grain_px / 3))
    slope = height - shifted(height, step * int(rng.integers(-1, 2)), step)
    hollows = (-height - rng.uniform(0.3, 1.5)).clip(0)
    picture *= np.exp(log_uniform(rng, 0.03, 0.25) * slope - rng.uniform(0, 0.7) * hollows)
