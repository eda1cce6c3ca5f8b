"""Tell pictures that could not show a crack, so that they never count as inspected."""

import numpy as np

from spanwatch_shared.arrays import Gray

_SMALLEST_PX = 32


def why_unusable(gray: Gray, thermal: bool = False) -> str | None:
    if thermal:
        return "a thermal picture"
    if min(gray.shape) < _SMALLEST_PX:
        return f"too small: under {_SMALLEST_PX} px a side"
    step = max(1, int((gray.size / 65_536) ** 0.5))
    darkest, brightest = np.percentile(gray[::step, ::step], [0.02, 99.98])
    if brightest < 16:
        return "too dark"
    if darkest > 250:
        return "blown out"
    if brightest - darkest < 3:
        return "blank"
    return None
