"""Tell which tiles could have shown a crack, so that the others never count as inspected.

Smooth concrete has little detail, but has it at the finest scale and in every direction. Defocus takes the finest
away first, motion takes it from one direction, and fog takes it from all scales and lifts the blacks.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.pictures.masks import Masks, masked_tiles
from spanwatch_shared.pictures.scale import too_coarse
from spanwatch_shared.signatures.tiles import cut_tile, grid_of

_SMALLEST_PX = 32
_TILES_AT_ONCE = 64
_SHARP_FROM = -6.75
_SURELY_SHARP_DETAIL = 0.025  # a brushed or tined deck has one strong direction, and is sharp all the same
_BLANK_BELOW = 0.0055
_FOG_BELOW = 0.015


class Skip(IntEnum):
    """Why a tile was not inspected. The values are sent and stored."""

    NONE = 0
    MASKED = 1
    DARK = 2
    BLOWN = 3
    BLANK = 4
    BLURRED = 5
    FOGGED = 6
    NOT_CONCRETE = 7
    """Only the server says so."""


REASONS = {
    Skip.MASKED: "masked",
    Skip.DARK: "too dark",
    Skip.BLOWN: "blown out",
    Skip.BLANK: "blank",
    Skip.BLURRED: "blurred",
    Skip.FOGGED: "fogged",
    Skip.NOT_CONCRETE: "not concrete",
}


@dataclass(frozen=True)
class Quality:
    unusable: str | None
    skipped: Bytes
    """A `Skip` for each tile. Empty if the frame is unusable."""
    sharpness: float
    """Of the median tile: under 1 is blurred, and good photos have 2 to 10."""


class _Measures(NamedTuple):
    """A value for each tile."""

    brightness: Array
    darkest: Array
    clipped: Array
    """The share that is white."""
    texture: Array
    """Contrast at 4 px, less what noise explains, as a share of the brightness."""
    detail: Array
    """Contrast at 2 px in its weakest direction, as a share of the brightness."""
    score: Array
    """The logarithm of detail, lowered where it is uneven in direction or small beside the contrast at 8 px."""


def skips_of(skipped: bytes, tiles: int) -> Array:
    """Give each tile's `Skip`, or 0. A frame that skips none carries no bytes."""
    return np.frombuffer(skipped or bytes(tiles), np.uint8)


def assess_quality(gray: Gray, thermal: bool = False, masks: Masks = (), absent: Array | None = None) -> Quality:
    """Tell which tiles of a picture can be inspected, or why none can. `gray` has its masks painted already.

    Tiles that are `absent` count as masked.
    """
    nothing = np.empty(0, np.uint8)
    if thermal:
        return Quality("a thermal picture", nothing, 0)
    if min(gray.shape) < _SMALLEST_PX:
        return Quality(f"too small: under {_SMALLEST_PX} px a side", nothing, 0)
    grid = grid_of(gray)
    if not (shown := ~(masked_tiles(masks, grid) | (False if absent is None else absent))).any():
        return Quality("masked all over", nothing, 0)
    batches = (grid.boxes[start : start + _TILES_AT_ONCE] for start in range(0, len(grid), _TILES_AT_ONCE))
    measured = np.hstack([_measure(np.stack([cut_tile(gray, box) for box in boxes])) for boxes in batches])
    measures = _Measures(*measured)
    skipped = np.where(shown, _classify(measures, shown), Skip.MASKED).astype(np.uint8)
    sharpness = float(np.exp(np.median(measures.score[shown]) - _SHARP_FROM))
    usable = skipped == Skip.NONE
    clear = usable & (measures.texture > 2 * _BLANK_BELOW) & (measures.score > _SHARP_FROM + 0.5)
    if usable.sum() > 0.6 * shown.sum() or _holds_together(clear.reshape(grid.shape), int(shown.sum())):
        return Quality(None, skipped, sharpness)
    causes = np.bincount(skipped[skipped > Skip.MASKED], minlength=len(Skip))
    if causes[Skip.BLURRED] > causes[Skip.BLANK] / 4:  # enough blur leaves most tiles blank
        causes[Skip.BLURRED] += causes[Skip.BLANK]
    return Quality(REASONS[Skip(int(causes.argmax()))], nothing, sharpness)


def no_concrete(skipped: bytes) -> str | None:
    """Give the reason why a usable frame was not inspected after all, if none of its tiles is left."""
    return REASONS[Skip.NOT_CONCRETE] if skipped and Skip.NONE not in skipped else None


def describe_skipped(skipped: bytes) -> dict[str, int]:
    """Count the skipped tiles by reason."""
    return {reason: number for skip, reason in REASONS.items() if (number := skipped.count(skip))}


def caveats(skipped: bytes, mm_per_px: float | None) -> list[str]:
    """List what must be said beside the result of a frame that was inspected."""
    reasons = ", ".join(f"{number} {reason}" for reason, number in describe_skipped(skipped).items())
    partly = f"{len(skipped) - skipped.count(Skip.NONE)} of {len(skipped)} tiles not inspected ({reasons})"
    return list(filter(None, [partly if reasons else None, too_coarse(mm_per_px)]))


def _measure(tiles: Gray) -> Array:
    """(6, tiles), from 16 patches of 32 px in each. The upper patches count, so that an edge of sky does not."""
    number = len(tiles)
    small = _halved(_halved(tiles.reshape(-1, 256)))
    coarse = _curvatures(_halved(small).reshape(number, 32, 32).astype(np.float32)) + 0.05
    small = small.reshape(number, -1)
    patches = tiles.reshape(number, 4, 64, 4, 64)[:, :, 16:48, :, 16:48].swapaxes(2, 3)
    half = _halved(patches.reshape(-1, 32).astype(np.float32))
    light = half.reshape(number, 16, -1).mean(axis=2) + 4
    fine = _curvatures(half.reshape(number, 16, 16, 16)) + 0.05
    middle = _curvatures(_halved(half).reshape(number, 16, 8, 8)).mean(axis=0)
    detail = fine.min(axis=0) / light
    # Sensor noise halves with each halving, and texture does not.
    texture = np.sqrt((middle**2 - np.minimum(fine.mean(axis=0), 4) ** 2 / 4).clip(0)) / light
    scores = np.log(detail) + 2 * np.log(fine.min(axis=0) / fine.max(axis=0))
    balance = (fine.mean(axis=2) / coarse).min(axis=0).clip(0.2, 1)
    brightness, texture, detail, score = np.quantile([light - 4, texture, detail, scores], 0.7, axis=2)
    clipped = (small >= 251).mean(axis=1)
    return np.array([brightness, small.min(axis=1), clipped, texture, detail, score + np.log(balance)])


def _classify(tiles: _Measures, shown: Array) -> Array:
    # The limits are for tiles that bear each other out. A small crop has to be worse before it is refused.
    crop = shown.sum() <= 3
    sharp_from, blacks_from = (_SHARP_FROM - 0.45, 0.96) if crop else (_SHARP_FROM, 0.75)
    typical = np.median(tiles.brightness[shown])
    no_blacks = 150 < typical < 245 and np.quantile(tiles.darkest[shown], 0.03) > blacks_from * typical
    bare, soft = tiles.texture < _BLANK_BELOW, (tiles.score < sharp_from) & (tiles.detail < _SURELY_SHARP_DETAIL)
    faults = {
        Skip.DARK: tiles.brightness < 20,
        Skip.BLOWN: (tiles.clipped > 0.95) | ((tiles.clipped > 0.3) & bare),
        Skip.BLANK: bare & (tiles.darkest > 0.97 * tiles.brightness),
        Skip.BLURRED: (soft & (tiles.clipped < 0.3)) | (bare & (tiles.darkest < 0.85 * tiles.brightness)),
        Skip.FOGGED: np.full(len(shown), no_blacks and np.median(tiles.texture[shown]) < _FOG_BELOW),
    }
    return np.select([*faults.values(), bare], [*faults, Skip.BLANK], Skip.NONE)


def _holds_together(clear: Array, shown: int) -> bool:
    """In a spoilt frame a few tiles pass by chance, scattered or along an edge. A pier against the sky is a block."""
    block = clear[1:, 1:] & clear[1:, :-1] & clear[:-1, 1:] & clear[:-1, :-1]
    return bool(clear.sum() >= shown / 5 or block.sum() > shown / 100)


def _halved(picture: Array) -> Array:
    return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def _curvatures(pictures: Array) -> Array:
    """The mean size of the second difference across, down and along both diagonals: (4, ...) from (..., h, w)."""
    *batch, height, width = pictures.shape
    # Shifts of the pictures laid end to end are much faster than slices. The rim, where they wrap, has no weight.
    padded, weights = (
        np.pad(pictures.ravel(), rim := width + 1),
        np.pad(np.ones((height - 2, width - 2), "f"), 1).ravel(),
    )
    twice, sums = 2 * padded[rim:-rim], []
    for step in (1, width, width + 1, width - 1):
        bends = padded[rim - step :][: len(twice)] + padded[rim + step :][: len(twice)]
        sums.append(cv2.absdiff(bends, twice, bends).reshape(*batch, -1) @ weights)
    return np.asarray(np.array(sums) / weights.sum())
