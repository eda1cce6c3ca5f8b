"""Cracks of exactly known width and length, and the way of a picture's tiles to the tracer."""

from itertools import pairwise

import cv2
import numpy as np

from spanwatch_cloud.vision.analysis import ScreenedFrame
from spanwatch_cloud.vision.cracks import retrace
from spanwatch_cloud.vision.tracing import find_candidates
from spanwatch_shared.signatures.evidence import encode_evidence, encode_overview
from spanwatch_shared.signatures.tiles import grid_of

_FINE = 4  # samples across a pixel
_BLOCK_PX = 64


def meander(rng, centre, angle_deg, length_px, wander=0.3):
    """(points, 2) x and y of exactly that length. The angle is counter-clockwise, and `wander` is in radians."""
    steps = max(2, round(length_px / 4))
    heading = np.full(steps, -np.radians(angle_deg))
    for period, share in ((4, 0.6), (20, 0.8)):
        knots = rng.standard_normal(steps // period + 2)
        heading += wander * share * np.interp(np.arange(steps) / period, np.arange(len(knots)), knots)
    path = np.cumsum([(0, 0), *(length_px / steps * np.column_stack([np.cos(heading), np.sin(heading)]))], axis=0)
    return path - path[len(path) // 2] + centre


def length_of(path):
    return float(np.hypot(*np.diff(np.asarray(path, float), axis=0).T).sum())


def cover_of(shape, path, width_px):
    """The share of each pixel within half the width of the polyline, which has round ends.

    `width_px` is one number, or one for each point. Pixel centres are at whole numbers.
    """
    path = np.asarray(path, float)
    points = np.column_stack([path, np.broadcast_to(width_px, len(path)) / 2])
    pieces = [np.linspace(start, end, int(np.hypot(*(end - start)[:2]) / 16) + 2) for start, end in pairwise(points)]
    segments = np.vstack([np.stack([piece[:-1], piece[1:]], axis=1) for piece in pieces])
    reach = segments[..., 2].max(axis=1, keepdims=True) + 1
    lows = np.floor(segments[..., :2].min(axis=1) - reach).astype(int).clip(0, shape[::-1])
    highs = np.ceil(segments[..., :2].max(axis=1) + reach + 1).astype(int).clip(0, shape[::-1])
    cover = np.zeros(shape, np.float32)
    blocks = {}
    for (start, end), low, high in zip(segments.astype(np.float32), lows, highs, strict=True):
        if (high <= low).any():
            continue
        x, y = ((np.arange(low[i] * _FINE, high[i] * _FINE, dtype=np.float32) + 0.5) / _FINE - 0.5 for i in (0, 1))
        x, y, step = x[None] - start[0], y[:, None] - start[1], end - start
        share = ((x * step[0] + y * step[1]) / (step[0] ** 2 + step[1] ** 2 + 1e-9)).clip(0, 1)
        distance = np.sqrt((x - share * step[0]) ** 2 + (y - share * step[1]) ** 2)
        _lay(blocks, low * _FINE, (0.5 + (start[2] + share * step[2] - distance) * _FINE).clip(0, 1))
    for (row, column), fine in blocks.items():
        block = cover[row * _BLOCK_PX :, column * _BLOCK_PX :][:_BLOCK_PX, :_BLOCK_PX]
        block[:] = cv2.resize(fine, (_BLOCK_PX,) * 2, interpolation=cv2.INTER_AREA)[: len(block), : block.shape[1]]
    return cover


def _lay(blocks, corner, patch):
    """The fine canvas exists only in blocks near the line."""
    side = _BLOCK_PX * _FINE
    for row in range(corner[1] // side, (corner[1] + len(patch) - 1) // side + 1):
        for column in range(corner[0] // side, (corner[0] + patch.shape[1] - 1) // side + 1):
            if (row, column) not in blocks:
                blocks[row, column] = np.zeros((side, side), np.float32)
            x, y = corner[0] - column * side, corner[1] - row * side
            part = patch[max(-y, 0) : side - y, max(-x, 0) : side - x]
            place = blocks[row, column][max(y, 0) :, max(x, 0) :][: len(part), : part.shape[1]]
            np.maximum(place, part, out=place)


def draw_known_crack(gray, path, width_px, contrast=0.65, blur_px=0.7):
    """A copy of the uint8 picture with a crack that swallows `contrast` of the light. Only the crack is blurred."""
    cover = cover_of(gray.shape, path, width_px)
    if blur_px:
        cover = cv2.GaussianBlur(cover, (0, 0), blur_px)
    return cv2.convertScaleAbs(gray * (1 - np.float32(contrast) * cover))


def evidence_of(gray, tiles=None):
    """What the server is sent of those tiles, or of all."""
    boxes = grid_of(gray).boxes
    return {tile: encode_evidence(gray, boxes[tile]) for tile in (range(len(boxes)) if tiles is None else tiles)}


def trace_whole(gray, marked=()):
    """The trace of a picture whose tiles are all held, and all one sighting's."""
    evidence, grid = evidence_of(gray), grid_of(gray)
    frame = ScreenedFrame(grid, np.empty(0), encode_overview(gray), b"", np.empty(0))
    candidates = find_candidates(mosaic := frame.mosaic(evidence), evidence, frame.coarse, marked)
    return retrace(mosaic, candidates, {"all": list(evidence)})["all"]


def in_band(gray, path, width_px, gain):
    """A copy with a soft band of damp (`gain` under 1) or of lime along the path."""
    line = cv2.polylines(np.zeros(gray.shape, np.uint8), [np.int32(path)], False, 255, round(width_px))
    return cv2.convertScaleAbs(gray * (1 + (gain - 1) * cv2.GaussianBlur(line / np.float32(255), (0, 0), width_px / 8)))
