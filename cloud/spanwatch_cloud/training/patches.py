"""Small frames cut from a labelled photo, seen by other cameras, with look-alikes and cracks drawn across them.

They give the screen and the verifier what few owners' photos have: joints and cables that run through several
tiles, labelled as no crack.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic.blemishes import band, roughen
from spanwatch_cloud.synthetic.cracks import draw_crack
from spanwatch_cloud.synthetic.lookalikes import cable, formwork, joint, shadow, stain, twig
from spanwatch_cloud.synthetic.strokes import log_uniform
from spanwatch_cloud.training.labelled import UNLABELLED, LabelledPhoto
from spanwatch_cloud.training.samples import photograph
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.tiles import TILE_PX

_TILES_PER_PATCH = 4
_LOOKALIKES = (joint, joint, formwork, formwork, cable, twig, shadow, stain)
_SURE_LENGTH_PX = 60


def patches(labelled: LabelledPhoto) -> Iterator[tuple[Gray, Array]]:
    """Yield a photo's patches with their labels. They hold about as many tiles as it does, and depend on it alone."""
    gray, rng = labelled.photo.gray, np.random.default_rng(list(labelled.photo.sha256))
    rows, columns = (side // TILE_PX for side in gray.shape)
    labels = labelled.labels.reshape(-(-gray.shape[0] // TILE_PX), -1)
    for _ in range(rows * columns // _TILES_PER_PATCH):
        side = min(int(rng.integers(1, 4)), rows, columns)
        row, column = rng.integers(rows - side + 1), rng.integers(columns - side + 1)
        picture = gray[row * TILE_PX :, column * TILE_PX :][: side * TILE_PX, : side * TILE_PX].astype(np.float32)
        own = labels[row : row + side, column : column + side].copy()
        if rng.random() < 0.1:
            roughen(rng, picture)
        if rng.random() < 0.7:
            for kind in rng.integers(len(_LOOKALIKES), size=side):
                _LOOKALIKES[kind](rng, picture)
        if labelled.labels.max() == 1 and rng.random() < 0.2:  # only a photo with cracks is surely of concrete
            _add_crack(rng, picture, own)
        yield photograph(rng, picture), own.ravel()


def _add_crack(rng: Generator, picture: Array, labels: Array) -> None:
    side_px, width_px = len(picture), log_uniform(rng, 1, 5 if rng.random() < 0.6 else 60)
    centre, angle = rng.uniform(0, side_px, 2), rng.uniform(0, np.pi)
    path = draw_crack(rng, picture, centre, angle, 2.5 * side_px, width_px, rng.uniform(0.4, 0.85))
    if rng.random() < 0.3:
        line = cv2.polylines(np.ones(picture.shape, np.uint8), [path[: int(1.25 * side_px)].astype(np.int32)], False, 0)
        band(rng, picture, cv2.distanceTransform(line, cv2.DIST_L2, 3), width_px + log_uniform(rng, 4, 50))
    for row, column in np.ndindex(labels.shape):
        outside_px = np.abs(path - (np.array([column, row]) + 0.5) * TILE_PX).max(axis=1) - TILE_PX / 2
        if 2 * max(1, width_px / 8) * (outside_px < 0).sum() >= _SURE_LENGTH_PX:
            labels[row, column] = 1
        elif outside_px.min() < width_px and labels[row, column] == 0:
            labels[row, column] = UNLABELLED
