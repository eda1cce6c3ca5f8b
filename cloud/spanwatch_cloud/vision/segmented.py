"""What the segmenter makes of a tile's evidence."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_cloud.vision.measuring.ridges import Ridges, find_ridges
from spanwatch_cloud.vision.measuring.segmenter import CRACK, SMOOTH, shipped_segmenter
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.evidence import decode_evidence

LINE_STATISTICS = 10


class SegmentedTile(NamedTuple):
    ridges: Ridges
    statistics: Array
    """`LINE_STATISTICS` float32 numbers for the verifier: how sure, long, wide and straight its lines are."""


@lru_cache(maxsize=2048)
def segment_tile(jpeg: bytes) -> SegmentedTile:
    """Segment a tile. It is remembered, since a frame is looked at again whenever more of its tiles arrive."""
    heads = shipped_segmenter()(decode_evidence(jpeg))
    ridges = find_ridges(heads)
    return SegmentedTile(ridges, _statistics(heads, ridges))


def any_lines(jpeg: bytes) -> Ridges:
    """Find a tile's lines of every kind, for a crack that a person has seen and that looks like a joint."""
    return find_ridges(shipped_segmenter()(decode_evidence(jpeg)), smooth_doubt=0)


def _statistics(heads: Array, ridges: Ridges) -> Array:
    odds = np.sort(heads[CRACK].ravel())[::-1]
    weights = 1 / (1 + np.exp(-ridges.odds))
    total = weights.sum() + 0.01
    _, _, parts, _ = cv2.connectedComponentsWithStats((heads[CRACK] > -1).view(np.uint8))
    reach = np.hypot(parts[1:, cv2.CC_STAT_WIDTH], parts[1:, cv2.CC_STAT_HEIGHT]).max(initial=0)
    straightness = np.abs(weights @ ridges.along.view(np.complex64)[:, 0] ** 2) / total
    means = [weights @ each / total for each in (np.log(ridges.width_px), ridges.blemish)]
    smooth = np.log1p((heads[SMOOTH] > 0).sum())
    return np.array(
        [*odds[[2, 15, 50, 120]].clip(-7, 7), np.log(total), np.log1p(reach), straightness, *means, smooth], "f"
    )
