"""Make endless training samples of a labelled tile: other cameras, other light, drawn cracks and look-alikes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.cracks import draw_crack
from spanwatch_cloud.synthetic.lookalikes import LOOKALIKES
from spanwatch_cloud.synthetic.strokes import blurred, clouds, log_uniform
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.tiles import TILE_PX

CELLS = 16
"""The network marks cracks on a map of CELLS × CELLS."""
_LOOKALIKE_SHARES = np.array([3, 5, 2, 1.5, 2, 2, 1.5]) / 17


@dataclass
class Sample:
    tile: Gray
    cracked: bool
    lookalikes: Array
    """1 for each of LOOKALIKES that was drawn."""
    drawn: "DrawnCrack | None"


@dataclass
class DrawnCrack:
    cells: Array
    width_px: float
    angle: float


def make_sample(rng: Generator, tile: Gray, cracked: bool, backdrop: Gray) -> Sample:
    """Augment a tile into a training sample. `backdrop` is any uncracked tile: it may lend its texture."""
    picture = _reframe(rng, tile, cracked).astype(np.float32)
    if rng.random() < (0.1 if cracked else 0.2):
        picture *= ((backdrop.astype(np.float32) + 30) / float(backdrop.mean() + 30)) ** rng.uniform(0.1, 0.7)
    roughness = _roughness(picture)
    lookalikes = np.zeros(len(LOOKALIKES), np.float32)
    if rng.random() < (0.12 if cracked else 0.35):
        for kind in rng.choice(len(LOOKALIKES), 1 + (rng.random() < 0.3), p=_LOOKALIKE_SHARES):
            LOOKALIKES[kind](rng, picture)
            lookalikes[kind] = 1
    # Any calm surface gets cracks, not only concrete, or the network learns to tell cameras apart instead.
    calm = roughness < 0.08 and cv2.mean(picture)[0] > 60
    drawn = _add_crack(rng, picture, roughness) if not cracked and calm and rng.random() < 0.3 else None
    return Sample(photograph(rng, picture), cracked or drawn is not None, lookalikes, drawn)


def _turned(rng: Generator, tile: Gray) -> Gray:
    """One of the eight turns and mirror images."""
    tile = cv2.transpose(tile) if rng.random() < 0.5 else tile
    return tile if (axis := int(rng.integers(-1, 3))) == 2 else cv2.flip(tile, axis)


def _reframe(rng: Generator, tile: Gray, cracked: bool) -> Gray:
    tile = _turned(rng, tile)
    if rng.random() < 0.7:
        return tile
    # A real crack may be anywhere in the tile, so little of a cracked one may be cut away.
    zoom = log_uniform(rng, 0.55, 1.1 if cracked else 1.6)
    angle = rng.uniform(-45, 45) if zoom < 0.85 or not cracked else rng.uniform(-6, 6)
    matrix = cv2.getRotationMatrix2D((TILE_PX / 2, TILE_PX / 2), angle, zoom)
    return cv2.warpAffine(tile, matrix, tile.shape, borderMode=cv2.BORDER_REFLECT_101)


def _roughness(picture: Array) -> float:
    """The contrast of fine texture, as a share of the brightness."""
    fine = picture - cv2.blur(picture, (9, 9))
    return float(cv2.meanStdDev(fine)[1][0, 0] / (cv2.mean(picture)[0] + 10))


def _add_crack(rng: Generator, picture: Array, roughness: float) -> DrawnCrack | None:
    width_px = log_uniform(rng, 0.8, 3.5) if rng.random() < 0.75 else log_uniform(rng, 3.5, 64)
    # Faint, yet above the surface's own texture: a wide faint line is a stain.
    faintest = float(np.clip((0.15 + 7 * roughness) / min(width_px, 2), 0.15 if width_px < 4 else 0.4, 0.8))
    centre, angle = rng.uniform(10, TILE_PX - 10, 2), rng.uniform(0, np.pi)
    if rng.random() < 0.12:  # along a border
        axis = int(rng.integers(2))
        centre[axis], angle = rng.choice([2, TILE_PX - 3]), np.pi / 2 * (1 - axis)
    length_px = rng.uniform(90, 250) + 4 * width_px if rng.random() < 0.25 else 700
    depth = faintest * (0.9 / faintest) ** (rng.random() ** 1.5)
    cracked = picture.copy()
    path = draw_crack(rng, cracked, centre, angle, length_px, width_px, depth)
    reach = width_px / 3
    inside = path[((path >= -reach) & (path < TILE_PX + reach)).all(axis=1)]
    if len(inside) * max(1, width_px / 8) < 20:
        return None
    picture[:] = cracked
    cells = np.zeros((CELLS, CELLS), np.float32)
    columns, rows = (inside.clip(0, TILE_PX - 1) * CELLS / TILE_PX).astype(int).T
    cells[rows, columns] = 1
    return DrawnCrack(cells, width_px, angle)


def photograph(rng: Generator, picture: Array) -> Gray:
    """Simulate another lens, exposure, sensor and compression."""
    lens = rng.random()
    if lens < 0.15:
        picture = blurred(picture, rng.uniform(0.5, 1.3))
    elif lens < 0.35:
        picture = picture + rng.uniform(0.4, 1.8) * (picture - blurred(picture, rng.uniform(0.8, 1.8)))
    if rng.random() < 0.2:
        picture = picture * (1 + rng.uniform(0, 0.15) * clouds(rng, picture.shape, 160))
    mean = cv2.mean(picture)[0]
    stretch = log_uniform(rng, 0.7, 2.0) if rng.random() < 0.5 else 1.0
    exposure = log_uniform(rng, 55, 255) / (mean + 10) if rng.random() < 0.6 else 1.0
    picture = picture * (stretch * exposure) + mean * (1 - stretch) * exposure
    if rng.random() < 0.25:
        picture += log_uniform(rng, 1, 6) * exposure * clouds(rng, picture.shape, rng.uniform(1.2, 2.5))
    tile = cv2.convertScaleAbs(picture.clip(0))
    if rng.random() < 0.55:
        jpeg = cv2.imencode(".jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 96))])[1]
        tile = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return tile
