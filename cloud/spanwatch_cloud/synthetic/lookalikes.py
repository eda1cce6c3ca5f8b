"""Draw what is mistaken for a crack on a float32 picture, in place."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import blurred, clouds, log_uniform, path_through, shifted, stroke, waver
from spanwatch_shared.arrays import Array


def joint(rng: Generator, picture: Array) -> None:
    """Draw a sawn or tooled groove: straight, with chipped edges."""
    path = _across(rng, picture, _angle(rng), jag=rng.uniform(0, 0.04), bend=0.01)
    width_px = log_uniform(rng, 1.2, 30)
    widths = (width_px + rng.uniform(0, 0.15) * min(width_px, 8) * waver(rng, len(path), 3)).clip(0.5)
    opacity = 1 - rng.uniform(0, 0.3) * np.abs(waver(rng, len(path), 10))
    cover = blurred(stroke(picture.shape, path, widths, opacity), log_uniform(rng, 0.5, 1.6))
    picture *= 1 - rng.uniform(0.2, 0.85) * cover + rng.uniform(0, 0.25) * _lip(rng, cover, 4)


def formwork(rng: Generator, picture: Array) -> None:
    """Draw the marks of shuttering boards: parallel ridges and steps, broken in places, with the wood's grain."""
    angle = _angle(rng)
    cover = np.zeros_like(picture)
    for _ in range(rng.integers(1, 4)):
        path = _across(rng, picture, angle + rng.normal(0, 0.01), jag=rng.uniform(0, 0.11), bend=0.012)
        widths = log_uniform(rng, 0.8, 7) * np.exp(rng.uniform(0, 0.45) * waver(rng, len(path), rng.uniform(2, 10)))
        opacity = 1 - rng.uniform(0.1, 0.8) * np.abs(waver(rng, len(path), rng.uniform(2, 20)))
        cover = np.maximum(cover, stroke(picture.shape, path, widths, opacity))
        if rng.random() < 0.5:
            picture *= 1 + rng.uniform(-0.12, 0.12) * _one_side(picture, path)
    cover = blurred(cover, log_uniform(rng, 0.5, 1.6))
    picture *= 1 + rng.choice([-1, -1, -1, 0.5]) * rng.uniform(0.12, 0.6) * (cover - rng.random() * _lip(rng, cover, 3))
    if rng.random() < 0.5:
        picture *= 1 + rng.uniform(0.01, 0.05) * _streaks(rng, picture, angle, log_uniform(rng, 1.5, 8))


def cable(rng: Generator, picture: Array) -> None:
    """Draw wires, cobwebs, scratches or pen marks: smooth, and even in width."""
    for _ in range(rng.integers(1, 3)):
        path = _across(rng, picture, rng.uniform(0, np.pi), jag=0, bend=log_uniform(rng, 0.02, 0.6))
        cover = blurred(stroke(picture.shape, path, log_uniform(rng, 0.8, 14)), log_uniform(rng, 0.5, 2))
        _lay_over(rng, picture, cover)


def twig(rng: Generator, picture: Array) -> None:
    """Draw a stem that forks, straight between its knots, in front of the surface."""
    angle, width_px = rng.uniform(0, 2 * np.pi), log_uniform(rng, 2, 12)
    stem = _across(rng, picture, angle, jag=0.03, bend=0.3)
    cover = stroke(picture.shape, stem, width_px * np.linspace(1.3, 0.6, len(stem)))
    for _ in range(rng.integers(2, 8)):
        shoot = path_through(rng, np.zeros(2), angle + rng.uniform(-1, 1), rng.uniform(30, 200), 0.04, 0.3)
        shoot += stem[rng.integers(len(stem))] - shoot[0]
        cover = np.maximum(cover, stroke(picture.shape, shoot, width_px * np.linspace(0.7, 0.25, len(shoot))))
        if rng.random() < 0.3:
            leaf = (int(rng.integers(6, 22)), int(rng.integers(3, 9)))
            cv2.ellipse(cover, shoot[-1].astype(int).tolist(), leaf, rng.uniform(0, 180), 0, 360, 1.0, -1)
    _lay_over(rng, picture, blurred(cover, log_uniform(rng, 0.6, 3)))


def shadow(rng: Generator, picture: Array) -> None:
    """Draw the edge of a shadow or of a member, straight or ragged."""
    path = _across(rng, picture, _angle(rng), jag=rng.choice([0, 0.05, 0.4]), bend=rng.choice([0, 0.3]))
    picture *= 1 - rng.uniform(0.15, 0.75) * blurred(_one_side(picture, path), log_uniform(rng, 0.5, 10))


def stain(rng: Generator, picture: Array) -> None:
    """Draw blotches of damp or dirt, or runs of water."""
    if rng.random() < 0.5:
        field = clouds(rng, picture.shape, rng.uniform(25, 110))
    else:
        field = _streaks(rng, picture, _angle(rng), log_uniform(rng, 6, 40))
    field += rng.uniform(0.05, 0.4) * clouds(rng, picture.shape, rng.uniform(3, 12))
    picture *= 1 + rng.uniform(-0.45, 0.2) * ((field - rng.uniform(0, 1)) * log_uniform(rng, 0.7, 8)).clip(0, 1)


def pits(rng: Generator, picture: Array) -> None:
    """Draw air holes and exposed grit."""
    cover = np.zeros_like(picture)
    largest_px = log_uniform(rng, 2, 12)
    for _ in range(int(log_uniform(rng, 3, 300) / largest_px) + 1):
        radii = (1 + largest_px * rng.random() ** 2 * rng.uniform(0.5, 1, 2)).astype(int).tolist()
        centre = rng.integers(picture.shape[::-1]).tolist()
        cv2.ellipse(cover, centre, radii, rng.uniform(0, 180), 0, 360, rng.uniform(0.3, 1), -1)
    cover = blurred(cover, log_uniform(rng, 0.5, 1.5))
    picture *= 1 - rng.uniform(0.25, 0.8) * cover + rng.uniform(0, 0.2) * _lip(rng, cover, 2)


def fixture(rng: Generator, picture: Array) -> Array:
    """Draw a plate, bracket or gauge with its shadow, and perhaps a printed scale. Returns the share that it hides."""
    centre, size, degrees = rng.uniform(0, 1, 2) * picture.shape[::-1], rng.uniform(40, 400, 2), rng.uniform(0, 180)
    plate, marks = np.zeros((2, *picture.shape), np.uint8)
    corners = cv2.boxPoints((tuple(centre), tuple(size), degrees))
    cv2.fillPoly(plate, [corners.astype(np.int32)], 255, cv2.LINE_AA)
    for _ in range(rng.integers(3)):
        first, second, third, fourth = np.roll(corners, rng.integers(4), axis=0)
        reach, thickness = rng.choice([0.15, 1]), int(rng.integers(1, 4))
        for share in np.linspace(0.1, 0.9, rng.integers(2, 20)):
            start, end = first + share * (second - first), fourth + share * (third - fourth)
            ends = np.array([start, start + reach * (end - start)], np.int32)
            cv2.polylines(marks, [ends], False, 255, thickness, cv2.LINE_AA)
    for _ in range(rng.integers(4)):
        screw = (corners[rng.integers(4)] * 0.7 + centre * 0.3).astype(int).tolist()
        cv2.circle(marks, screw, int(rng.integers(5, 30)), 255, int(rng.integers(1, 5)), cv2.LINE_AA)
    cover, printed = (blurred(each.astype(np.float32) / 255, 0.8) for each in (plate, marks))
    level = float(picture.mean()) * log_uniform(rng, 0.4, 1.6) * (1 - rng.uniform(0.3, 0.9) * printed)
    shade = blurred(shifted(cover, *rng.integers(-10, 11, 2).tolist()), log_uniform(rng, 0.8, 4))
    picture *= 1 - rng.uniform(0.2, 0.9) * shade
    picture += cover * (
        level * (1 + rng.uniform(0, 0.06) * clouds(rng, picture.shape, log_uniform(rng, 2, 40))) - picture
    )
    return cover


LOOKALIKES: tuple[Callable[[Generator, Array], None], ...] = (joint, formwork, cable, twig, shadow, stain, pits)


def _angle(rng: Generator) -> float:
    """Built things are mostly photographed near level or plumb."""
    return float(rng.choice([0, np.pi / 2]) + rng.normal(0, 0.07) if rng.random() < 0.6 else rng.uniform(0, np.pi))


def _across(rng: Generator, picture: Array, angle: float, jag: float, bend: float) -> Array:
    centre = rng.uniform(0, 1, 2) * picture.shape[::-1]
    return path_through(rng, centre, angle, 2.6 * max(picture.shape), jag, bend)


def _one_side(picture: Array, path: Array) -> Array:
    along = path[-1] - path[0]
    away = np.array([-along[1], along[0]])
    outline = np.vstack([path, path[-1] + away, path[0] + away]).astype(np.int32)
    return cv2.fillPoly(np.zeros(picture.shape, np.uint8), [outline], 255, cv2.LINE_AA).astype(np.float32) / 255


def _lip(rng: Generator, cover: Array, reach_px: int) -> Array:
    return np.asarray((shifted(cover, *rng.integers(-reach_px, reach_px + 1, 2).tolist()) - cover).clip(0))


def _streaks(rng: Generator, picture: Array, angle: float, width_px: float) -> Array:
    turn = np.array([[np.cos(angle), np.sin(angle), 0], [-np.sin(angle), np.cos(angle), 0]])
    stretch = turn / [[rng.uniform(60, 250)], [width_px]]
    noise = rng.standard_normal((128, 16), np.float32)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(noise, stretch, picture.shape[::-1], flags=flags, borderMode=cv2.BORDER_WRAP)


def _lay_over(rng: Generator, picture: Array, cover: Array) -> None:
    """An object hides the surface's texture, and may throw a shadow on it."""
    if rng.random() < 0.5:
        picture *= 1 - rng.uniform(0.1, 0.4) * blurred(shifted(cover, *rng.integers(-14, 15, 2).tolist()), 2.5)
    picture += cover * (float(picture.mean()) * rng.choice([rng.uniform(0.1, 0.7), 1.3], p=[0.8, 0.2]) - picture)
