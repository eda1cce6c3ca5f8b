"""Time the edge's work on this machine, on one core."""

import io
from collections.abc import Callable
from timeit import timeit

import cv2
import numpy as np

from spanwatch_shared.pictures.photos import decode, open_picture
from spanwatch_shared.pictures.quality import assess_quality
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import encode
from spanwatch_shared.signatures.crack_hash import CrackHasher
from spanwatch_shared.signatures.evidence import encode_overview
from spanwatch_shared.signatures.hashes import perceptual_hashes, thumbnail
from spanwatch_shared.signatures.tiles import cut_tile, grid_of

BARE_DECODE, ALL_WORK = "bare gray decode", "all work for a frame"


def stand_in_photo() -> bytes:
    """Make a 16.5 MP JPEG of noise, about as large as a photo of concrete and as slow to decode."""
    grain = np.random.default_rng(0).integers(160, 192, (1400, 1800), np.uint8)
    picture = cv2.cvtColor(cv2.resize(grain, (4608, 3584)), cv2.COLOR_GRAY2BGR)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()


def time_parts(content: bytes, hasher: CrackHasher, rounds: int = 7) -> dict[str, float]:
    """Time each part in milliseconds, as the median of rounds that take turns."""
    gray = decode("", content).gray
    tiles = [cut_tile(gray, box) for box in grid_of(gray).boxes]
    parts: dict[str, Callable[[], object]] = {
        BARE_DECODE: lambda: bare_decode(content),
        "decode with colour, checksum and metadata": lambda: decode("", content),
        "quality": lambda: assess_quality(gray),
        "ten hashes": lambda: perceptual_hashes([thumbnail(tile) for tile in tiles]),
        "crack hash": lambda: hasher(tiles),
        "overview": lambda: encode_overview(gray),
        ALL_WORK: lambda: encode(describe(decode("", content), hasher, Caption("bench"))),
    }
    times = [[1000 * timeit(part, number=1) for part in parts.values()] for _ in range(rounds)]
    return dict(zip(parts, np.median(times, axis=0).tolist(), strict=True))


def bare_decode(content: bytes) -> None:
    with open_picture(io.BytesIO(content)) as image:
        image.draft("L", image.size)
        image.load()
