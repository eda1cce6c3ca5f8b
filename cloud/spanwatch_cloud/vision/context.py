"""What the screen sees of a tile: its own signature, and what its neighbours' signatures say about it."""

import numpy as np

from spanwatch_shared.arrays import Array, Bytes
from spanwatch_shared.signatures.crack_hash import BOTTOM, LEFT, RIGHT, TOP, WHOLE
from spanwatch_shared.signatures.hashes import HASH_BYTES, hashes_as_floats
from spanwatch_shared.signatures.tiles import Grid

_NOTHING = 64  # what a missing neighbour says: about as much as plain concrete


def signature_features(signatures: Bytes) -> Array:
    """Give (tiles, 42) float32 features: the ten hashes, each as a number, then the crack hash's bytes."""
    return np.hstack([hashes_as_floats(signatures[:, :HASH_BYTES]), signatures[:, HASH_BYTES:]], dtype=np.float32)


def neighbour_features(signatures: Bytes, grid: Grid) -> Array:
    """Give (tiles, 9) float32 features of the neighbours: a crack runs on into them, and a pit or stain does not.

    None depends on which way up the picture is.
    """
    rows, columns = grid.shape
    hashes = signatures[:, HASH_BYTES:].reshape(rows, columns, -1).astype(np.float32)
    padded = np.pad(hashes, ((1, 1), (1, 1), (0, 0)), constant_values=_NOTHING)

    def beside(down: int, right: int, byte: int = WHOLE) -> Array:
        return padded[1 + down : 1 + down + rows, 1 + right : 1 + right + columns, byte]

    sides = np.sort([beside(-1, 0), beside(1, 0), beside(0, -1), beside(0, 1)], axis=0)
    corners = np.sort([beside(-1, -1), beside(1, 1), beside(1, -1), beside(-1, 1)], axis=0)
    # How surely a crack reaches the shared border from the other side, and from both sides.
    arriving = np.array([beside(-1, 0, BOTTOM), beside(1, 0, TOP), beside(0, -1, RIGHT), beside(0, 1, LEFT)])
    leaving = np.array([beside(0, 0, border) for border in (TOP, BOTTOM, LEFT, RIGHT)])
    crossing = np.sort(arriving + leaving, axis=0)
    arriving.sort(axis=0)
    between = np.maximum(np.minimum(beside(-1, 0), beside(1, 0)), np.minimum(beside(0, -1), beside(0, 1)))
    blend = beside(0, 0) + (sides[3] + sides[2]) / 4
    features = [sides[3], sides[2], corners[3], arriving[3], arriving[2], crossing[3], crossing[2], between, blend]
    return np.stack(features, axis=-1).reshape(rows * columns, -1)


def screen_features(signatures: Bytes, grid: Grid) -> Array:
    return np.hstack([signature_features(signatures), neighbour_features(signatures, grid)])
