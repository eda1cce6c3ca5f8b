"""Draw a weathered concrete wall in colour, and cracks that branch across it."""

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import Shape, blurred, clouds, log_uniform, path_through, shifted, stroke, waver
from spanwatch_shared.arrays import Array

_CEMENT, _DIRT, _RUST = np.array([[160, 168, 173], [0.92, 0.82, 0.86], [0.95, 0.62, 0.3]], np.float32)  # as BGR
_PANEL_PX = 1150


def draw_wall(rng: Generator, width: int, height: int) -> Array:
    """Draw a wall as float32 BGR. `_DIRT` and `_RUST` say how much of each colour a stain swallows."""
    shape = (height, width)
    mottle = sum(gain * clouds(rng, shape, px) for px, gain in ((420, 0.04), (130, 0.025), (40, 0.018), (13, 0.014)))
    bumps = clouds(rng, shape, 2.4) + 1.6 * clouds(rng, shape, 6)
    rough = (1 + 0.45 * clouds(rng, shape, 200)).clip(0.4)
    shade = mottle + rough * (0.017 * (bumps - shifted(bumps, 1, 1)) + 0.016 * clouds(rng, shape, 1.3))
    shade += _formwork(rng, shape) + _voids(rng, shape)
    runs = sum(_stretched(rng, shape, across, 700) * gain for across, gain in ((150, 1), (36, 0.6), (9, 0.35)))
    from_top = np.linspace(1.2, 0.15, height, dtype=np.float32)[:, None]
    dirt = (0.11 * np.logaddexp(0, 2 * runs - 1) * from_top * (1 + 0.25 * bumps.clip(-2, 2))).clip(0, 0.5)
    rust = _rust(rng, shape) * (1 + 0.12 * bumps)
    tone = 0.007 * clouds(rng, shape, 260)[..., None] * np.array([-1, 0, 0.7], np.float32)
    return np.asarray(_CEMENT * np.exp(shade[..., None] + tone - dirt[..., None] * _DIRT - rust[..., None] * _RUST))


def draw_branching_crack(rng: Generator, wall: Array, centre: Array, length_px: float, width_px: float) -> None:
    """Draw a crack down a wall, in place. It is `width_px` wide in its middle, and fades into hairlines."""
    main = path_through(rng, centre, rng.uniform(1.15, 2), length_px, 0.42, 0.16)
    swell = np.sin(np.linspace(0.12, np.pi - 0.12, len(main))) ** 0.7
    cover = _opening(rng, wall, main, width_px * swell)
    for start in rng.integers(len(main) // 6, 5 * len(main) // 6, round(length_px / 330)):
        heading = np.pi / 2 + rng.choice([-1, 1]) * rng.uniform(0.5, 1.2) + np.pi * (rng.random() < 0.3)
        branch = path_through(rng, centre, heading, log_uniform(rng, 130, 420), 0.45, 0.25)
        widths_px = np.linspace(rng.uniform(1.2, 1.8), 0.35, len(branch))
        cover = np.maximum(cover, _opening(rng, wall, branch - branch[0] + main[start], widths_px))
    damp = blurred(stroke(wall.shape[:2], main, 16 * swell), 9) * (0.6 + 0.4 * clouds(rng, wall.shape[:2], 70)).clip(0)
    lip = (shifted(cover, 2, 1) - cover).clip(0)
    wall *= (1 - 0.72 * cover + 0.13 * lip)[..., None] * np.exp(-0.13 * damp[..., None] * _DIRT)


def _opening(rng: Generator, wall: Array, path: Array, widths_px: Array) -> Array:
    ragged = np.exp(0.2 * waver(rng, len(path), 2) + 0.14 * waver(rng, len(path), 9))
    opacity = 1 - 0.3 * np.abs(waver(rng, len(path), 5)).clip(max=2)
    return blurred(stroke(wall.shape[:2], path, widths_px * ragged, opacity), 0.6)


def _stretched(rng: Generator, shape: Shape, across_px: float, down_px: float) -> Array:
    coarse = rng.standard_normal((int(shape[0] / down_px) + 2, int(shape[1] / across_px) + 2), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _formwork(rng: Generator, shape: Shape) -> Array:
    """Each panel has a tone of its own, and leaves a soft ridge where it meets the next."""
    rows = (np.arange(shape[0]) + rng.uniform(0.3, 0.5) * _PANEL_PX) // (_PANEL_PX * 0.62)
    tones = np.repeat(rng.normal(0, 0.025, int(rows[-1]) + 1).astype(np.float32)[rows.astype(int), None], shape[1], 1)
    seams = np.repeat((np.diff(rows, prepend=rows[0]) > 0).astype(np.float32)[:, None], shape[1], 1)
    ridges = blurred(seams, 2.2) * (1 + 0.4 * clouds(rng, shape, 25))
    return np.asarray(blurred(tones, 2) + 0.55 * (ridges - shifted(ridges, 0, 4)))


def _voids(rng: Generator, shape: Shape) -> Array:
    """Bug holes of every size, in clusters, each dark below its upper rim."""
    holes, likely = np.zeros(shape, np.uint8), clouds(rng, shape, 240)
    for y, x in rng.integers(shape, size=(shape[0] * shape[1] // 900, 2)).tolist():
        if likely[y, x] > rng.normal(0.6, 0.8):
            radii = min(0.55 / rng.random() ** 0.5, 7) * np.exp(0.22 * rng.standard_normal(9))
            rim = 8 * (x + 1j * y + radii * np.exp(2j * np.pi * np.arange(9) / 9))
            cv2.fillPoly(
                holes, [np.column_stack([rim.real, rim.imag]).astype(np.int32)], int(rng.integers(70, 255)), 16, 3
            )
    depth = blurred(holes / np.float32(255), 0.7)
    return np.asarray(-0.45 * depth - 0.5 * (depth - shifted(depth, 1, 3)).clip(-0.3))


def _rust(rng: Generator, shape: Shape) -> Array:
    """It runs down from the ends of tie wires."""
    rust, rows, columns = np.zeros(shape, np.float32), *np.indices(shape, np.float32, sparse=True)
    streaks, blotches = 1 + 0.4 * _stretched(rng, shape, 5, 160), clouds(rng, shape, 9) + clouds(rng, shape, 30)
    for y, x in rng.uniform((0, 0), (0.7 * shape[0], shape[1]), (2, 2)).tolist():
        below = (rows - y).clip(0)
        run = np.exp(-(((columns - x + 3 * blotches) / (13 + 0.07 * below)) ** 2) - ((rows - y).clip(max=0) / 9) ** 2)
        rust += run * (0.34 * streaks * np.exp(-below / rng.uniform(80, 260)) + 0.7 * np.exp(-((below / 9) ** 2)))
    return rust
