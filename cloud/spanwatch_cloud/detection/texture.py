"""The two texture descriptors of Zoubir et al. (2022), for a (256, 256) uint8 tile.

There is no median filter before them: it would erase a crack one pixel wide.
"""

from functools import cache

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.tiles import TILE_PX

CELL_PX = 32
ORIENTATIONS = 9
PATTERNS = 10
_CELLS = TILE_PX // CELL_PX
HOG_SIZE = (_CELLS - 1) ** 2 * 4 * ORIENTATIONS
ULBP_SIZE = _CELLS**2 * PATTERNS

_CELL_OF_PIXEL = np.arange(_CELLS**2).reshape(_CELLS, _CELLS).repeat(CELL_PX, axis=0).repeat(CELL_PX, axis=1).ravel()
_RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def hog(tile: Gray) -> Array:
    """Histograms of oriented gradients: unsigned orientations by cell, in blocks of 2 × 2 cells, L2-Hys."""
    across = cv2.Sobel(tile, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(tile, cv2.CV_32F, 0, 1, ksize=1)
    magnitude, degrees = cv2.cartToPolar(across, down, angleInDegrees=True)
    # Binned over the full circle first, since folding the few bins is cheaper than folding every pixel.
    bins = (degrees.ravel() * np.float32(ORIENTATIONS / 180)).astype(np.intp).clip(0, 2 * ORIENTATIONS - 1)
    circle = np.bincount(_CELL_OF_PIXEL * 2 * ORIENTATIONS + bins, magnitude.ravel(), _CELLS**2 * 2 * ORIENTATIONS)
    cells = circle.reshape(_CELLS, _CELLS, 2, ORIENTATIONS).sum(axis=2)
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], axis=2)
    return _unit_length(np.minimum(_unit_length(blocks), 0.2)).astype(np.float32).ravel()


def ulbp(tile: Gray) -> Array:
    """Uniform local binary patterns of the 8 nearest pixels: the square root of each pattern's share, by cell."""
    padded = cv2.copyMakeBorder(tile, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    codes = np.zeros_like(tile)
    for bit, (down, right) in enumerate(_RING):
        brighter = padded[1 + down : 1 + down + TILE_PX, 1 + right : 1 + right + TILE_PX] >= tile
        codes += brighter.view(np.uint8) * np.uint8(1 << bit)
    counts = np.bincount(_CELL_OF_PIXEL * PATTERNS + cv2.LUT(codes, _patterns()).ravel(), minlength=ULBP_SIZE)
    return np.asarray(np.sqrt(counts / CELL_PX**2), np.float32)


def _unit_length(blocks: Array) -> Array:
    return np.asarray(blocks / np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + 1e-6))


@cache
def _patterns() -> Array:
    """A code whose ring changes at most twice is named by its number of ones. All others are the last pattern."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    return np.where(changes <= 2, bits.sum(axis=1), PATTERNS - 1).astype(np.uint8)
