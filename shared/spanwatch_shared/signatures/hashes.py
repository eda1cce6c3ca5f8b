"""The ten 64-bit perceptual hashes of Frias and Hidalgo (2021), for many tiles at once.

Five hashes are each taken after two ways to shrink a tile's 64 px thumbnail: the mean over areas, and the
Z-transform, read as "keep the lowest frequencies of the 2D DFT". Both are linear and separable, so each
is a pair of matrix products.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import pywt

from spanwatch_shared.arrays import Array, Bytes, Gray

HASH_NAMES = tuple(
    f"{prefix}{name}" for prefix in ("", "z-") for name in ("ahash", "dhash", "phash", "whash-haar", "whash-db4")
)
HASH_BYTES = 8 * len(HASH_NAMES)
THUMBNAIL_PX = 64

_TIE = 1e-6  # differences this small are rounding, which differs between processors


def thumbnail(tile: Gray) -> Gray:
    """Shrink a tile to (64, 64) by two halvings, each the rounded mean of four pixels."""
    half = cv2.resize(tile, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(half, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def perceptual_hashes(thumbnails: Sequence[Gray]) -> Bytes:
    """Hash thumbnails to (tiles, 80) bytes, in the order of HASH_NAMES, row by row, most significant bit first."""
    across, bases = _projections()
    # All the products from the right at once: one large product is several times faster than many small ones.
    halves = (np.array(thumbnails, np.float64).reshape(-1, THUMBNAIL_PX) @ across).reshape(
        len(thumbnails), THUMBNAIL_PX, -1
    )
    terms, bits = iter(np.split(halves, np.cumsum(2 * [8, 9, 8, 8, 8]), axis=2)), []
    for eight, _, *others in bases:
        small, wide = eight @ next(terms), eight @ next(terms)
        bits.append(small > small.mean(axis=(1, 2), keepdims=True) + _TIE)
        bits.append(wide[:, :, :-1] > wide[:, :, 1:] - _TIE)
        for low in (basis @ next(terms) for basis in others):
            middle = np.sort(low.reshape(len(low), -1))[:, 31:33].mean(axis=1)
            bits.append(low > middle[:, None, None] + _TIE)
    return np.packbits(np.stack(bits, axis=1).reshape(len(thumbnails), -1), axis=1)


def hashes_as_floats(hashes: Bytes) -> Array:
    """Read each hash as one float32 from 0 to 1, giving (tiles, 10), as the paper feeds them to its forest."""
    return np.asarray(np.ascontiguousarray(hashes).view(">u8") / 2.0**64, np.float32)


@cache
def _projections() -> tuple[Array, list[tuple[Array, ...]]]:
    """For each way to shrink: to 8 and to 9 samples, and to 32 followed by the 8 lowest terms of each transform."""
    cosines = np.cos(np.pi * np.outer(np.arange(8), np.arange(32) + 0.5) / 32)
    haar, db4 = (_approximation(_approximation(np.eye(32), name), name) for name in ("haar", "db4"))
    bases: list[tuple[Array, ...]] = [
        (shrink(8), shrink(9), cosines @ shrink(32), haar @ shrink(32), db4 @ shrink(32))
        for shrink in (_shrink_by_area, _shrink_by_frequency)
    ]
    return np.vstack([basis for each in bases for basis in each]).T.copy(), bases


def _approximation(matrix: Array, wavelet: str) -> Array:
    # Only periodization halves the length exactly, which db4 needs to end at 8 × 8.
    return np.asarray(pywt.dwt(matrix, wavelet, mode="periodization", axis=0)[0])


def _shrink_by_area(samples: int) -> Array:
    edges, starts = np.linspace(0, THUMBNAIL_PX, samples + 1)[:, None], np.arange(THUMBNAIL_PX)
    overlap = (np.minimum(edges[1:], starts + 1) - np.maximum(edges[:-1], starts)).clip(0)
    return np.asarray(overlap * samples / THUMBNAIL_PX)


def _shrink_by_frequency(samples: int) -> Array:
    highest = (samples - 1) // 2
    phase = np.arange(samples)[:, None] / samples - np.arange(THUMBNAIL_PX) / THUMBNAIL_PX
    return np.asarray(sum(np.cos(2 * np.pi * k * phase) for k in range(-highest, highest + 1)) / THUMBNAIL_PX)
