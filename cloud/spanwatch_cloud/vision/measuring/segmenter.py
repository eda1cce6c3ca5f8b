"""A small network's opinion of where a crack runs. It knows a faint crack from grain, grit and the marks of boards."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spanwatch_shared.arrays import Array
from spanwatch_shared.inference import open_session

SHIPPED_SEGMENTER = Path(__file__).with_name("segmenter.onnx")
CELL_PX = 2

Segmenter = Callable[[Array], Array]
"""From gray levels, whose sides are multiples of 8, to the log-odds of a crack in each square of `CELL_PX`."""


def relief(gray: Array) -> Array:
    """Give the network's input: log brightness about that of the surface around, as float32."""
    light = cv2.log(np.add(gray, 16, dtype=np.float32))
    return cv2.addWeighted(light, 8, cv2.blur(light, (49, 49)), -8, 0)


@cache
def shipped_segmenter() -> Segmenter:
    session = open_session(SHIPPED_SEGMENTER.read_bytes())
    return lambda gray: session.run(None, {"relief": relief(gray)[None, None]})[0][0, 0]
