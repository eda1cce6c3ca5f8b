"""The pixels that cross the link: a tile's evidence, and a frame's overview.

Both are gray JPEG. Their colour travels beside them, as a small gray JPEG that has Cb above Cr.
"""

import io

import cv2
import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.colour import Chroma
from spanwatch_shared.signatures.tiles import TILE_PX, Box, Grid, cut_tile

OVERVIEW_PX = 768
MAX_OVERVIEW_BYTES = 24_000
MAX_EVIDENCE_BYTES = 100_000
MAX_CHROMA_BYTES = 5_000

_EVIDENCE_QUALITY, _CHROMA_QUALITY = 75, 80
_OVERVIEW_QUALITIES, _LEAST_OVERVIEW_BITS = (60, 75, 85), 0.18  # a pixel
_CHROMA_CELLS = 256  # of an overview, along its longer side
_EVEN_CHROMA = 12  # levels, from the least to the most


def encode_evidence(gray: Gray, box: Box) -> bytes:
    return _jpeg(cut_tile(gray, box), _EVIDENCE_QUALITY)


def decode_evidence(jpeg: bytes) -> Gray:
    tile = _decode(jpeg, TILE_PX)
    if tile.shape != (TILE_PX, TILE_PX):
        raise UnreadableError(f"not a tile of {TILE_PX} px")
    return tile


def encode_overview(gray: Gray) -> bytes:
    while max(gray.shape) >= 2 * OVERVIEW_PX and min(gray.shape) >= 2:
        gray = halved(gray)
    scale = min(1, OVERVIEW_PX / max(gray.shape))
    while True:
        size = [max(1, round(side * scale)) for side in gray.shape[::-1]]
        small = cv2.resize(gray, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA)
        for quality in _OVERVIEW_QUALITIES:  # the first would wipe out the grain by which smooth concrete is placed
            if len(jpeg := _jpeg(small, quality)) >= _LEAST_OVERVIEW_BITS * small.size / 8:
                break
        if len(jpeg) <= MAX_OVERVIEW_BYTES:
            return jpeg
        scale *= 0.95 * (MAX_OVERVIEW_BYTES / len(jpeg)) ** 0.5


def decode_overview(jpeg: bytes, shrink: int = 1) -> Gray:
    """Decode an overview, smaller by up to `shrink` if that is quicker."""
    return _decode(jpeg, OVERVIEW_PX, shrink)


def encode_overview_chroma(chroma: Chroma) -> bytes:
    """Encode a frame's colour. Empty if it is gray."""
    if chroma is None:
        return b""
    while max(chroma.shape) >= 2 * _CHROMA_CELLS and min(chroma.shape[:2]) >= 2:
        chroma = halved(chroma)
    return _encode_chroma(chroma)


def encode_tile_chroma(chroma: Chroma, grid: Grid, tile: int) -> bytes:
    """Encode a tile's colour. Empty where it is so even that the overview's will do."""
    if chroma is None:
        return b""
    box, cells = grid.boxes[tile], np.divide(chroma.shape[1::-1], (grid.width, grid.height))
    (left, top), (right, bottom) = (cells * box[:2]).astype(int), np.ceil(np.add(box[:2], box[2:]) * cells).astype(int)
    own = chroma[top:bottom, left:right]
    is_even = all(np.ptp(plane) <= _EVEN_CHROMA for plane in cv2.split(cv2.blur(own, (2, 2))))
    return b"" if is_even else _encode_chroma(own)


def decode_chroma(jpeg: bytes) -> Chroma:
    if not jpeg:
        return None
    if len(planes := _decode(jpeg, 2 * _CHROMA_CELLS)) % 2:
        raise UnreadableError("not a picture's colour")
    return np.dstack(np.split(planes, 2))


def _encode_chroma(chroma: Array) -> bytes:
    scale = min(1, _CHROMA_CELLS / max(chroma.shape[:2]))
    while True:
        size = [max(1, round(side * scale)) for side in chroma.shape[1::-1]]
        jpeg = _jpeg(np.vstack(cv2.split(cv2.resize(chroma, size, interpolation=cv2.INTER_AREA))), _CHROMA_QUALITY)
        if len(jpeg) <= MAX_CHROMA_BYTES:
            return jpeg
        scale *= 0.75


def halved(picture: Array) -> Array:
    """Halve a picture, which is many times faster than any other ratio."""
    even = picture[: picture.shape[0] // 2 * 2, : picture.shape[1] // 2 * 2]
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _jpeg(gray: Gray, quality: int) -> bytes:
    return cv2.imencode(".jpg", gray, [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()


def _decode(jpeg: bytes, limit_px: int, shrink: int = 1) -> Gray:
    """The size is checked first: a few bytes of header can claim gigabytes of pixels."""
    try:
        with JpegImageFile(io.BytesIO(jpeg)) as image:
            if image.mode != "L" or max(image.size) > limit_px:
                raise UnreadableError(f"not a gray JPEG of at most {limit_px} px")
            if shrink > 1:
                image.draft("L", (max(1, image.width // shrink), max(1, image.height // shrink)))
            return np.asarray(image)
    except (OSError, SyntaxError, ValueError) as error:
        raise UnreadableError("not a whole JPEG") from error
