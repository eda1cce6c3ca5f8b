"""Whether anything has changed between two pictures of one scene. Light, noise and a small shake are no change."""

from math import hypot

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.motion import relief, shift_px, slide, thumbnail
from spanwatch_shared.signatures.tiles import TILE_PX, Box, grid_of

_MARGIN_PX = 16
_RIM_PX = 7  # a relief is not to be trusted this near to the picture's edge or a mask
_FAINTEST = 0.03
_SHORTEST_PX = 24


def has_changed(before: Gray, after: Gray, most_slide: float, hidden: Gray | None = None) -> bool:
    """Tell whether any tile differs, or the scene has slid by more than `most_slide` of the picture.

    `hidden` is not zero where neither picture shows the scene. Perceptual hashes would not do: they see no hairline.
    """
    moved = slide(relief(thumbnail(before)), relief(thumbnail(after)))
    if before.shape != after.shape or not moved.found or moved.share > most_slide:
        return True
    dx, dy = round(moved.across * after.shape[1]), round(moved.down * after.shape[0])
    return any(_tile_has_changed(before, after, hidden, box, dx, dy) for box in grid_of(after).boxes)


def _tile_has_changed(before: Gray, after: Gray, hidden: Gray | None, box: Box, dx: int, dy: int) -> bool:
    height, width = after.shape
    left, top = max(box.x - _MARGIN_PX, dx, 0), max(box.y - _MARGIN_PX, dy, 0)
    right = min(box.x + TILE_PX + _MARGIN_PX, width + dx, width)
    bottom = min(box.y + TILE_PX + _MARGIN_PX, height + dy, height)
    if min(right - left, bottom - top) < 2 * _MARGIN_PX:
        return False
    here, there = np.s_[top:bottom, left:right], np.s_[top - dy : bottom - dy, left - dx : right - dx]
    new, old = relief(after[here], 1), relief(before[there], 1)
    shown = np.ones(new.shape, np.uint8) if hidden is None else ((hidden[here] | hidden[there]) == 0).view(np.uint8)
    rim = np.ones((2 * _RIM_PX + 1,) * 2, np.uint8)
    shown = cv2.erode(shown, rim, borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    if cv2.countNonZero(shown) < _SHORTEST_PX**2:
        return False
    old, valid = _aligned(old * shown, new * shown, shown)
    return _has_line(new, old, (shown > 0) & (valid > 0))


def _aligned(old: Array, new: Array, shown: Gray) -> tuple[Array, Gray]:
    """To a tenth of a pixel: a rough shift, then two steps along the gradient."""
    rough = np.array(shift_px(old, new))
    shift = rough if np.abs(rough).max() < _MARGIN_PX else np.zeros(2)  # plain sky matches anywhere
    slopes = np.stack([cv2.Sobel(new, cv2.CV_32F, *order, ksize=1)[::2, ::2].ravel() / 2 for order in ((1, 0), (0, 1))])
    normal = slopes @ slopes.T + 1e-4 * np.eye(2)

    for _ in range(2):
        error = (_moved(old, shift) - new)[::2, ::2].ravel()
        shift = shift + np.linalg.solve(normal, slopes @ error).clip(-1, 1)
    return _moved_sharply(old, shift), cv2.erode(_moved(shown, shift.round()), np.ones((5, 5), np.uint8))


def _moved(picture: Array, shift: Array) -> Array:
    return cv2.warpAffine(picture, np.column_stack([np.eye(2), shift]), picture.shape[::-1])


def _moved_sharply(picture: Array, shift: Array) -> Array:
    """Bicubic, as a separable filter, which for a pure shift is five times as fast as OpenCV's warp."""
    away = np.abs(np.arange(-2, 2) + shift[:, None] % 1)
    across, down = np.where(away <= 1, (1.25 * away - 2.25) * away**2 + 1, -0.75 * (away - 1) * (away - 2) ** 2)
    return cv2.sepFilter2D(_moved(picture, np.floor(shift)), -1, across, down, anchor=(2, 2))


def _has_line(new: Array, old: Array, valid: Array) -> bool:
    """Whether pixels that differ beyond the noise join up to some length."""
    if not valid[::4, ::4].any():
        return False
    some_new, some_old = (each[::4, ::4][valid[::4, ::4]] for each in (new, old))
    # Light changes a surface's contrast. It is judged by the texture, so that a widening crack cannot pass for it.
    gain = np.clip((np.median(np.abs(some_new)) + 1e-3) / (np.median(np.abs(some_old)) + 1e-3), 0.7, 1.4)
    noise = 1.48 * np.median(np.abs(some_new - gain * some_old))
    excess = np.abs(new - gain * old) - 0.08 * cv2.dilate(np.abs(old), np.ones((3, 3), np.uint8))
    differs = (excess > np.clip(3 * noise, _FAINTEST, 4 * _FAINTEST)) & valid
    joined = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    outlines = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return any(hypot(*cv2.boundingRect(each)[2:]) >= _SHORTEST_PX for each in outlines)
