"""The crack hash: 32 bytes from a very small convolutional network that sees a tile at full resolution."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.inference import open_session
from spanwatch_shared.signatures.tiles import TILE_PX

CRACK_HASH_BYTES = 32
SHIPPED_MODELS = Path(__file__).parents[1] / "models"

# The first bytes are log-odds of a crack, stored as 128 + 12 × value. The rest describe the tile for later models.
WHOLE, TOP, BOTTOM, LEFT, RIGHT, PEAK, EXTENT = range(7)
STEPS_PER_LOGIT = 12

_SIGNATURE_VERSION = 1  # raise it when tiles, hashes or `contrast` change: it is part of the recipe
_LOG_GRAY = (4 * np.log(np.arange(256) + 16)).astype(np.float32)
_BATCH = 2  # larger batches fall out of the processor's cache


def contrast(tile: Gray, out: Array | None = None) -> Array:
    """Give log brightness about the tile's mean, as float32: a crack looks the same in sun and in shade."""
    return cv2.LUT(tile, _LOG_GRAY - _LOG_GRAY[round(cv2.sumElems(tile)[0] / tile.size)], out)


class CrackHasher:
    def __init__(self, network: bytes) -> None:
        self.network = network
        self.recipe = f"{_SIGNATURE_VERSION}-{hashlib.sha256(network).hexdigest()[:12]}"
        self._session = open_session(network)

    def __call__(self, tiles: Sequence[Gray]) -> Bytes:
        """Hash tiles to (tiles, 32) bytes."""
        values = np.empty((len(tiles), CRACK_HASH_BYTES), np.float32)
        batch = np.empty((_BATCH, 1, TILE_PX, TILE_PX), np.float32)
        for start in range(0, len(tiles), _BATCH):
            some = tiles[start : start + _BATCH]
            for slot, tile in enumerate(some):
                contrast(tile, batch[slot, 0])
            values[start : start + _BATCH] = self._session.run(None, {"tiles": batch[: len(some)]})[0]
        return np.asarray(np.clip(np.rint(values) + 128, 0, 255), np.uint8)

    def has_seen(self, sha256: bytes) -> bool:
        """Tell whether the network was fitted on this photo. Models built on its hashes must be fitted on others."""
        return sha256.hex()[:12] in self._session.get_modelmeta().custom_metadata_map["fitted_on"]


@cache
def shipped_hasher() -> CrackHasher:
    return CrackHasher((SHIPPED_MODELS / "crack_hash.onnx").read_bytes())


def read_hasher(path: Path) -> CrackHasher:
    network = path.read_bytes()
    try:
        hasher = CrackHasher(network)
        hasher([np.zeros((TILE_PX, TILE_PX), np.uint8)])
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise SpanwatchError(f"{path}: not a crack hash network ({error})") from error
    return hasher
