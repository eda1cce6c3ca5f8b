"""The pixels that cross the link: a tile's evidence, and a frame's overview. Both are gray JPEG."""

import io

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from spanwatch_shared.arrays import Gray
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.signatures.tiles import TILE_PX, Box, cut_tile

OVERVIEW_PX = 768
MAX_OVERVIEW_BYTES = 24_000
MAX_EVIDENCE_BYTES = 100_000

_EVIDENCE_QUALITY = 75


def encode_evidence(gray: Gray, box: Box) -> bytes:
    return _jpeg(cut_tile(gray, box), _EVIDENCE_QUALITY)


def decode_evidence(jpeg: bytes) -> Gray:
    tile = _decode(jpeg, TILE_PX)
    if tile.shape != (TILE_PX, TILE_PX):
        raise UnreadableError(f"not a tile of {TILE_PX} px")
    return tile


def encode_overview(gray: Gray) -> bytes:
    while max(gray.shape) >= 2 * OVERVIEW_PX and min(gray.shape) >= 2:
        # Halving is many times faster than any other ratio.
        even = gray[: gray.shape[0] // 2 * 2, : gray.shape[1] // 2 * 2]
        gray = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    scale = min(1, OVERVIEW_PX / max(gray.shape))
    while True:
        size = [max(1, round(side * scale)) for side in gray.shape[::-1]]
        jpeg = _jpeg(cv2.resize(gray, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA), 60)
        if len(jpeg) <= MAX_OVERVIEW_BYTES:
            return jpeg
        scale *= 0.95 * (MAX_OVERVIEW_BYTES / len(jpeg)) ** 0.5


def decode_overview(jpeg: bytes) -> Gray:
    return _decode(jpeg, OVERVIEW_PX)


def _jpeg(gray: Gray, quality: int) -> bytes:
    return cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def _decode(jpeg: bytes, limit_px: int) -> Gray:
    """The size is checked first: a few bytes of header can claim gigabytes of pixels."""
    try:
        with JpegImageFile(io.BytesIO(jpeg)) as image:
            if image.mode != "L" or max(image.size) > limit_px:
                raise UnreadableError(f"not a gray JPEG of at most {limit_px} px")
            return np.asarray(image)
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableError("not a whole JPEG") from error
