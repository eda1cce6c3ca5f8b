"""Describe each patch of a colour overview, by a pretrained network that no retraining changes."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from spanwatch_shared.arrays import Array
from spanwatch_shared.inference import Session, open_session
from spanwatch_shared.pictures.colour import in_colour
from spanwatch_shared.signatures.evidence import decode_chroma, decode_overview

SHIPPED_BACKBONE = Path(__file__).with_name("backbone.onnx")
PATCH_PX, FEATURES = 14, 768
CELLS_A_PATCH = 4

_PATCHES = 360  # whatever the picture's size, which bounds the cost
_MEAN, _SPREAD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


class Described(NamedTuple):
    features: Array
    """(rows, columns, FEATURES) float32."""
    light: Array
    """Log brightness, with `CELLS_A_PATCH` cells along each side of a patch."""


def colour_overview(overview: bytes, chroma: bytes) -> Array:
    return in_colour(decode_overview(overview), decode_chroma(chroma))


@lru_cache(maxsize=4)
def describe_overview(overview: bytes, chroma: bytes) -> Described:
    return describe(colour_overview(overview, chroma))


def describe(bgr: Array) -> Described:
    height, width = bgr.shape[:2]
    rows = int(np.clip(round((_PATCHES * height / width) ** 0.5), 1, _PATCHES))
    size = np.array([_PATCHES // rows, rows])
    shrinks = width > PATCH_PX * size[0]
    small = cv2.resize(bgr, (PATCH_PX * size).tolist(), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    pixels = ((small[..., ::-1] - _MEAN) / _SPREAD).transpose(2, 0, 1)[None]
    features = backbone().run(None, {"pixels": np.ascontiguousarray(pixels)})[0].reshape(rows, -1, FEATURES)
    gray = cv2.resize(
        cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), (CELLS_A_PATCH * size).tolist(), interpolation=cv2.INTER_AREA
    )
    return Described(features, np.log(gray + np.float32(16)))


@cache
def backbone() -> Session:
    return open_session(SHIPPED_BACKBONE.read_bytes())
