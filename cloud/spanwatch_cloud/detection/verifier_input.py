"""What the verifier sees of a suspect tile."""

import numpy as np

from spanwatch_cloud.detection.texture import HOG_SIZE, ULBP_SIZE, hog, ulbp
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.crack_hash import CrackHasher

HOG_COLUMNS = slice(0, HOG_SIZE)
ULBP_COLUMNS = slice(HOG_SIZE, HOG_SIZE + ULBP_SIZE)


def verifier_features(evidence: Gray, screen_features: Array, hasher: CrackHasher) -> Array:
    """One float32 row: HOG, ULBP, then the signature as the screen saw it."""
    return np.concatenate([hog(evidence), ulbp(evidence), screen_features], dtype=np.float32)
