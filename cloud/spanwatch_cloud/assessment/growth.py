"""Whether a crack has lastingly changed.

Sightings are compared point by point, in pixels, through the match of their surfaces. So a scale plays no part, and
only places that both inspected count.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, pairwise, product

import numpy as np

from spanwatch_cloud.assessment.shapes import Overlay, Shape, overlay
from spanwatch_cloud.vision.registration import transform_points
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.motion import relief

GROWN_FROM = 1.27
"""Times the earlier width. Seasons open and close a crack by about a fifth."""
_WIDER_FROM = 1.12
_SAME_LEVEL = 1.08
_LEAST_PX = 0.6
_THIN_PX = 2.6
_LONGER_FROM, _LEAST_LONGER_PX = 0.15, 40
_NEW_FROM_PX = 12
_LEAST_DEPTH, _DEPTH_BEFORE = 0.02, 0.45
_COMMON_POINTS, _LEAST_POINTS = 15, 5
LASTING = 2
"""Inspections in a row."""


@dataclass(frozen=True, eq=False)
class Look:
    """A sighting, and its transform to a plane that all of its crack's share."""

    shape: Shape
    to_plane: Array
    method: int
    model: str
    overview: Callable[[], Gray]

    def depth(self, xy: Array) -> float:
        """Measure how much darker than their surroundings points are in the overview, allowing a pixel's slip."""
        shade = -relief(overview := self.overview(), 0.7, 15)
        size = np.array(overview.shape[::-1])
        spots = np.rint((xy[:, :2] + 0.5) * size / [self.shape.grid.width, self.shape.grid.height] - 0.5).astype(int)
        slips = product((-1, 0, 1), repeat=2)
        return max(float(np.median(shade[tuple((spots + slip).clip(0, size - 1).T[::-1])])) for slip in slips)

    def on(self, other: "Look") -> Overlay:
        return overlay(self.shape, other.shape, np.linalg.inv(other.to_plane) @ self.to_plane)


InspectionSightings = Sequence[Look]


@dataclass(frozen=True)
class Change:
    widening: bool = False
    lengthening: bool = False
    wider: bool = False
    """Than at the inspection before, which the season may explain."""

    @property
    def growing(self) -> str | None:
        return " and ".join(compress(("width", "length"), (self.widening, self.lengthening))) or None


def find_change(inspections: Sequence[InspectionSightings]) -> Change:
    """Tell whether a crack has widened or lengthened, from its sightings by inspection, in order of time."""
    if len(inspections) < 2:
        return Change()
    compared = [found for inspection in inspections[:-1] if (found := _width_then(inspections[-1], inspection))]
    widths, least = np.array([*(share for share, _ in compared), 1]), max((share for _, share in compared), default=0)
    wider = len(widths) > 1 and 1 - widths[-2] >= least and widths[-2] * _WIDER_FROM <= 1
    return Change(_is_widening(widths, least), _is_lengthening(inspections), bool(wider))


def _is_widening(widths: Array, least: float) -> bool:
    """The mark to beat is the widest that it has been and come back from: that much was the season."""
    if len(widths) <= LASTING:
        return False
    earlier, recent = widths[:-LASTING], widths[-LASTING:].min()
    start = np.median(earlier[:3]) if len(earlier) > 5 else earlier[0]
    came_back = np.flatnonzero(earlier <= _SAME_LEVEL * start)[-1]
    before = np.quantile(earlier[: came_back + 1], 0.75)
    return bool(recent >= GROWN_FROM * before and recent - before >= least)


def _width_then(now: InspectionSightings, then: InspectionSightings) -> tuple[float, float] | None:
    """The earlier width as a share of the present one, and the least share that can be told apart."""
    found = [each for new in now for old in then if new.method == old.method and (each := _widths(new, old))]
    return max(found)[1:] if found else None


def _widths(new: Look, old: Look) -> tuple[int, float, float] | None:
    lying = new.on(old)
    met = lying.partner >= 0
    pairs = np.column_stack([new.shape.points[met, 2], old.shape.points[lying.partner[met], 2] / lying.zoom[met]])
    pairs, zoom = pairs[np.isfinite(pairs).all(axis=1)], float(np.median(lying.zoom))
    if len(pairs) < _COMMON_POINTS or not 0.5 <= zoom <= 2:
        return None
    ratios = np.log(pairs[:, 1] + 0.1) - np.log(pairs[:, 0] + 0.1)
    low, high = np.quantile(ratios, [0.1, 0.9])
    now_px, then_px = pairs[(ratios >= low) & (ratios <= high)].mean(axis=0)
    share = then_px / max(now_px, 0.1)
    if then_px * min(zoom, 1) < _THIN_PX:
        # Blur makes a thin crack look wider, and rain makes it darker. Only opening does both.
        swallowed = share * old.shape.trace.darkness / max(new.shape.trace.darkness, 0.01)
        share = float(np.median([share, swallowed, 1]))
    return len(pairs), float(share), float(_LEAST_PX / min(zoom, 1) / max(now_px, 0.1))


def _is_lengthening(inspections: Sequence[InspectionSightings]) -> bool:
    alike = [[look for look in inspection if look.model == inspections[-1][0].model] for inspection in inspections[:-1]]
    earlier = [inspection for inspection in alike if inspection]
    return len(earlier) >= LASTING and any(_has_new_stretch(look, earlier) for look in inspections[-1])


def _has_new_stretch(look: Look, earlier: Sequence[InspectionSightings]) -> bool:
    """A point is new if it was looked for and not there at first, and has been there ever since it showed."""
    points = look.shape.points
    there, absent = np.zeros((2, len(earlier), len(points)), bool)
    for index, inspection in enumerate(earlier):
        for old in inspection:
            lying = look.on(old)
            there[index] |= lying.distance_px <= _NEW_FROM_PX * lying.zoom
            # A closer or sharper look finds more of any crack.
            finer = np.median(lying.zoom) < 0.75 or old.shape.trace.blur_px[1] > 1.5 * look.shape.trace.blur_px[1] + 0.3
            absent[index] |= lying.inspected & (not finer and old.method == look.method)
    absent &= ~there
    shown = np.logical_or.accumulate(there)
    lapses = (absent & shown).sum(axis=0)
    new = (absent & ~shown).any(axis=0) & there[1 - LASTING :].all(axis=0) & (lapses <= shown.sum(axis=0) // 6)
    known = shown[-1] & ~(absent & ~shown).any(axis=0)
    least_px = max(_LEAST_LONGER_PX, _LONGER_FROM * points[known, 3].sum())
    stretches = [stretch[new[stretch]] for stretch in _onward_stretches(look.shape, known)]
    if sum(points[stretch, 3].sum() for stretch in stretches) < least_px:
        return False
    opened = (each for each in stretches if len(each) >= _LEAST_POINTS and _has_opened(look, each, earlier))
    return bool(sum(points[stretch, 3].sum() for stretch in opened) >= least_px)


def _onward_stretches(shape: Shape, known: Array) -> Iterator[Array]:
    """The points of each stretch that runs on from the known crack."""
    ends = [0, *np.cumsum([len(line) for line in shape.trace.lines])]
    for start, end in pairwise(np.union1d(ends, np.flatnonzero(np.diff(known)) + 1)):
        if not known[start] and (start not in ends or end not in ends):
            yield np.arange(start, end)


def _has_opened(look: Look, stretch: Array, earlier: Sequence[InspectionSightings]) -> bool:
    """A trace can miss a line that is there, so the pictures themselves must show that it was not."""
    first = next(old for inspection in earlier for old in inspection if look.on(old).inspected[stretch].any())
    now = look.depth(points := look.shape.points[stretch])
    return now > _LEAST_DEPTH and first.depth(transform_points(points, look.on(first).transform)) < _DEPTH_BEFORE * now
