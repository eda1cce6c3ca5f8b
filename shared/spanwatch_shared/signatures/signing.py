"""A tile's signature: its ten hashes, then its crack hash."""

import numpy as np

from spanwatch_shared.arrays import Bytes, Gray
from spanwatch_shared.signatures.crack_hash import CRACK_HASH_BYTES, CrackHasher
from spanwatch_shared.signatures.hashes import HASH_BYTES, perceptual_hashes, thumbnail
from spanwatch_shared.signatures.tiles import cut_tile, grid_of

SIGNATURE_BYTES = HASH_BYTES + CRACK_HASH_BYTES

_TILES_AT_ONCE = 64  # the hashes of more at once take more memory, and are no faster


def sign(gray: Gray, hasher: CrackHasher) -> Bytes:
    """Compute a picture's signatures: (tiles, 112) bytes, in the order of its grid."""
    boxes = grid_of(gray).boxes
    parts = []
    for start in range(0, len(boxes), _TILES_AT_ONCE):
        tiles = [cut_tile(gray, box) for box in boxes[start : start + _TILES_AT_ONCE]]
        parts.append(np.hstack([perceptual_hashes([thumbnail(tile) for tile in tiles]), hasher(tiles)]))
    return np.vstack(parts)


def unpack(signatures: bytes) -> Bytes:
    return np.frombuffer(signatures, np.uint8).reshape(-1, SIGNATURE_BYTES)
