"""The two texture descriptors of Zoubir et al. (2022), for a square uint8 picture such as a tile.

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

_RING = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def hog(gray: Gray, cell_px: int = CELL_PX) -> Array:
    """Compute histograms of oriented gradients: unsigned orientations by cell, in blocks of 2 × 2 cells, L2-Hys.

    The last rows and columns are left out if they fill no cell.
    """
    side = len(gray) // cell_px
    filled = np.s_[: side * cell_px, : side * cell_px]
    across = cv2.Sobel(gray, cv2.CV_32F, 1, 0, ksize=1)[filled]
    down = cv2.Sobel(gray, cv2.CV_32F, 0, 1, ksize=1)[filled]
    magnitude, degrees = cv2.cartToPolar(across, down, angleInDegrees=True)
    # Binned over the full circle first, since folding the few bins is cheaper than folding every pixel.
    bins = np.minimum((degrees.ravel() * np.float32(ORIENTATIONS / 180)).astype(np.uint8), 2 * ORIENTATIONS - 1)
    slots = _first_slots(side, cell_px, 2 * ORIENTATIONS) + bins
    circle = np.bincount(slots, magnitude.ravel(), side**2 * 2 * ORIENTATIONS)
    cells = circle.reshape(side, side, 2, ORIENTATIONS).sum(axis=2)
    blocks = np.concatenate([cells[:-1, :-1], cells[:-1, 1:], cells[1:, :-1], cells[1:, 1:]], axis=2)
    return _unit_length(np.minimum(_unit_length(blocks), 0.2)).astype(np.float32).ravel()


def ulbp(tile: Gray) -> Array:
    """Compute a (256, 256) tile's ULBP descriptor: the square root of each pattern's share, by cell."""
    slots = _first_slots(_CELLS, CELL_PX, PATTERNS).reshape(tile.shape) + ulbp_map(tile)
    return np.sqrt(cv2.calcHist([slots], [0], None, [ULBP_SIZE], [0, ULBP_SIZE]).ravel() / CELL_PX**2)


def ulbp_map(gray: Gray, on_circle: bool = False) -> Array:
    """Compute each pixel's uniform local binary pattern, 0 to 9, from the 8 nearest pixels.

    `on_circle` is the textbook's slower ring of radius 1, whose diagonal points lie between pixels.
    """
    padded = cv2.copyMakeBorder(gray, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)

    def beside(down: int, right: int) -> Gray:
        return padded[1 + down : 1 + down + gray.shape[0], 1 + right : 1 + right + gray.shape[1]]

    codes = np.zeros_like(gray)
    for bit, (down, right) in enumerate(_RING):
        if on_circle and down and right:
            # Bilinear weights of the corner and of the two sides, as differences so that a tie is exactly zero.
            centre = gray.astype(np.int16)
            sides = beside(down, 0) - centre + beside(0, right) - centre
            brighter = (beside(down, right) - centre) + (2**0.5 - 1) * sides >= 0
        else:
            brighter = beside(down, right) >= gray
        codes += brighter.view(np.uint8) * np.uint8(1 << bit)
    return cv2.LUT(codes, _patterns())


@cache
def _first_slots(side: int, cell_px: int, bins: int) -> Array:
    """Where each pixel's cell begins in a histogram of so many bins a cell."""
    firsts = (bins * np.arange(side**2)).astype(np.min_scalar_type(bins * side**2))
    return firsts.reshape(side, side).repeat(cell_px, axis=0).repeat(cell_px, axis=1).ravel()


def _unit_length(blocks: Array) -> Array:
    return np.asarray(blocks / np.sqrt((blocks**2).sum(axis=-1, keepdims=True) + 1e-6))


@cache
def _patterns() -> Array:
    """A code whose ring changes at most twice is named by its number of ones. All others are the last pattern."""
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    changes = (bits != np.roll(bits, 1, axis=1)).sum(axis=1)
    return np.where(changes <= 2, bits.sum(axis=1), PATTERNS - 1).astype(np.uint8)
