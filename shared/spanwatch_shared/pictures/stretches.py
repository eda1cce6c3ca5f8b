"""Choose among a video's frames: the sharpest of each stretch, unless it shows nothing new."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.change import has_changed
from spanwatch_shared.pictures.colour import Chroma
from spanwatch_shared.pictures.motion import relief, slide, thumbnail

STRETCH_S = 1.0
_STRETCH_SLIDE = 0.3  # so that the picks of two stretches always overlap
_NEW_SLIDE = 0.1
_SHARPER = 1.3

Frames = Iterable[tuple[float, Gray, Callable[[], Chroma]]]
"""Each one's time, its pixels, and what gives its colour, which only the chosen ones need."""


@dataclass(frozen=True)
class Still:
    time_s: float
    gray: Gray
    chroma: Callable[[], Chroma]
    relief: Array
    sharpness: float


def pick(frames: Frames) -> Iterator[Still]:
    """Yield the frames worth keeping. At most four are held at a time."""
    kept: Still | None = None
    for still, last_of_scene in _sharpest_of_each_stretch(frames):
        if kept is None or _adds_to(kept, still, _NEW_SLIDE / 4 if last_of_scene else _NEW_SLIDE):
            yield (kept := still)


def _sharpest_of_each_stretch(frames: Frames) -> Iterator[tuple[Still, bool]]:
    """A stretch ends after a second, when the scene has slid far, or at a cut. A scene's last frame comes too, if it
    is sharp, since it alone shows the strip at which the camera stopped.
    """
    best: Still | None = None
    previous: Still | None = None
    began_s = slid = 0.0
    for time_s, gray, chroma in frames:
        still = Still(time_s, gray, chroma, relief(thumbnail(gray)), _sharpness(gray))
        if best and previous:
            step = slide(previous.relief, still.relief)
            slid += step.share if step.found else 0
            if not step.found and min(still.sharpness, previous.sharpness) > best.sharpness / 2 > 0.5:
                yield from _end_of_scene(best, previous)
                best = None
            elif abs(time_s - began_s) >= STRETCH_S or slid >= _STRETCH_SLIDE:
                yield best, False
                best = None
        if best is None:
            began_s, slid = time_s, 0
        best, previous = best if best and best.sharpness >= still.sharpness else still, still
    if best and previous:
        yield from _end_of_scene(best, previous)


def _end_of_scene(best: Still, last: Still) -> Iterator[tuple[Still, bool]]:
    yield best, True
    if last is not best and last.sharpness * _SHARPER > best.sharpness:
        yield last, True


def _adds_to(kept: Still, still: Still, most_slide: float) -> bool:
    if max(kept.sharpness, still.sharpness) < 0.1:
        return False  # one blank frame says that a stretch is blank
    if still.sharpness > _SHARPER * kept.sharpness:
        return True
    if still.sharpness * _SHARPER < kept.sharpness:  # it would differ everywhere, and show less
        moved = slide(kept.relief, still.relief)
        return not moved.found or moved.share > most_slide
    return has_changed(kept.gray, still.gray, most_slide)


def _sharpness(gray: Gray) -> float:
    """The mean second difference in the weaker direction, on a few bands. It compares frames of one scene."""
    bands = [gray[top : top + 32] for top in range(0, len(gray), max(32, len(gray) // 8))]
    return min(
        sum(cv2.norm(cv2.Sobel(band, cv2.CV_16S, *order, ksize=3), cv2.NORM_L1) / band.size for band in bands)
        for order in ((2, 0), (0, 2))
    ) / (4 * len(bands))
