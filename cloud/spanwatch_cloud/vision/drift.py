"""Whether tiles look like any that a model was fitted on."""

import io
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from spanwatch_shared.arrays import Bytes
from spanwatch_shared.signatures.crack_hash import CRACK_HASH_BYTES, EXTENT
from spanwatch_shared.signatures.hashes import HASH_NAMES

STRANGE_SHARE = 0.1
"""Of the tiles of other photos like the model's own."""
DRIFTED_FROM = 1 / 3
DESCRIPTION = slice(len(HASH_NAMES) + EXTENT + 1, len(HASH_NAMES) + CRACK_HASH_BYTES)
"""Among the screen's features: the bytes of the crack hash that say what a tile looks like."""

_TILES_TRIED = 32


@dataclass(frozen=True)
class DriftReference:
    descriptions: Bytes
    reach: float
    """A tile that is farther than this from all of them is strange."""

    @classmethod
    def unpack(cls, base_set: bytes) -> "DriftReference":
        with np.load(io.BytesIO(base_set)) as arrays:
            return cls(arrays["familiar"], float(arrays["reach"]))

    def strange_share(self, signatures: Bytes) -> float:
        some = signatures[:: -(-len(signatures) // _TILES_TRIED), -self.descriptions.shape[1] :]
        nearest = cdist(some, self.descriptions).min(axis=1).astype(np.float32)  # as precise as `reach`
        return float((nearest > self.reach).mean())
