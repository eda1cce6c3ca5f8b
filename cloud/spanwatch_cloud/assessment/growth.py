"""Whether a crack has lastingly changed.

Sightings are compared point by point, in pixels, through the match of their surfaces. So a scale plays no part, and
only places that both inspected count.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, compress, pairwise, product

import numpy as np
from scipy.ndimage import median_filter

from spanwatch_cloud.assessment.shapes import Overlay, Shape, overlay
from spanwatch_cloud.vision.registration import transform_points
from spanwatch_shared.arrays import Array
from spanwatch_shared.pictures.motion import relief
from spanwatch_shared.signatures.evidence import decode_overview

GROWN_FROM = 1.27
"""Times the earlier width. Seasons open and close a crack by about a fifth."""
_WIDER_FROM = 1.12
_SAME_LEVEL = 1.08
_LEAST_PX = 0.6
_THIN_PX = 2.6
_LONGER_FROM, _LEAST_LONGER_PX = 0.15, 40
_NEW_FROM_PX = 12
_LEAST_DEPTH, _DEPTH_BEFORE = 0.02, 0.45
_PLAIN_DEPTH, _DEPTH_STILL, _DEPTH_POINTS = 0.04, 0.6, 9
_SLIPS = np.array(list(product((-1, 0, 1), repeat=2)))[:, None]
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
    overview: Callable[[], bytes]

    @cached_property
    def _shade(self) -> Array:
        return _shade_of(self.overview())

    def depths(self, xy: Array) -> Array:
        """Measure how much darker than their surroundings points are in the overview, at each slip of a pixel."""
        size = np.array(self._shade.shape[::-1])
        spots = np.rint((xy[:, :2] + 0.5) * size / [self.shape.grid.width, self.shape.grid.height] - 0.5).astype(int)
        x, y = (spots + _SLIPS).clip(0, size - 1).transpose(2, 0, 1)
        return np.asarray(self._shade[y, x], np.float32)

    def depth(self, xy: Array) -> float:
        return float(np.median(self.depths(xy), axis=1).max())

    def depth_along(self, xy: Array) -> Array:
        return np.asarray(median_filter(self.depths(xy), (1, _DEPTH_POINTS), mode="nearest").max(axis=0))

    def on(self, other: "Look") -> Overlay:
        return overlay(self.shape, other.shape, np.linalg.inv(other.to_plane) @ self.to_plane)


@lru_cache(24)
def _shade_of(overview: bytes) -> Array:
    """Each new visit is compared with much the same earlier ones."""
    return (-relief(decode_overview(overview), 0.7, 15)).astype(np.float16)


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
    """A trace can stop short at any one inspection, so a new stretch may come from either of the last ones."""
    model = inspections[-1][0].model
    alike = [looks for each in inspections if (looks := [look for look in each if look.model == model])]
    return len(alike) > LASTING and any(_has_new_stretch(look, alike) for each in alike[-LASTING:] for look in each)


def _has_new_stretch(look: Look, inspections: Sequence[InspectionSightings]) -> bool:
    """A point is new if it was looked for and not there at first, and has been there ever since it showed."""
    points, lyings = look.shape.points, [[(old, look.on(old)) for old in each] for each in inspections]
    there, absent = np.zeros((2, len(inspections), len(points)), bool)
    for index, old, lying in (numbered := [(index, *pair) for index, each in enumerate(lyings) for pair in each]):
        there[index] |= lying.distance_px <= _NEW_FROM_PX * lying.zoom
        # A closer or sharper look finds more of any crack.
        finer = np.median(lying.zoom) < 0.75 or old.shape.trace.blur_px[1] > 1.5 * look.shape.trace.blur_px[1] + 0.3
        absent[index] |= lying.inspected & (not finer and old.method == look.method)
    unseen = (absent & ~np.logical_or.accumulate(there))[:-LASTING].any(axis=0)
    if points[unseen, 3].sum() < max(_LEAST_LONGER_PX, _LONGER_FROM * points[there[0], 3].sum()):
        return False  # the overviews can only lessen what is new
    plain_from = np.where((depth := look.depth_along(points)) > _PLAIN_DEPTH, _DEPTH_STILL * depth, np.inf)
    for index, old, lying in numbered:
        if not there[index].all():  # what was not traced may be plain in the overview
            there[index] |= lying.inspected & (old.depth_along(transform_points(points, lying.transform)) > plain_from)
    absent &= ~there
    shown = np.logical_or.accumulate(there)
    lapses, unseen = (absent & shown).sum(axis=0), (absent & ~shown).any(axis=0)
    new = unseen & there[-LASTING:].all(axis=0) & (lapses <= (shown.sum(axis=0) - 1) // 6)
    known = shown[-LASTING] & ~unseen
    least_px = max(_LEAST_LONGER_PX, _LONGER_FROM * points[known, 3].sum())
    stretches = [stretch[new[stretch]] for stretch in _onward_stretches(look.shape, known)]
    if sum(points[stretch, 3].sum() for stretch in stretches) < least_px:
        return False
    opened = (each for each in stretches if len(each) >= _LEAST_POINTS and _has_opened(look, each, lyings))
    return bool(sum(points[stretch, 3].sum() for stretch in opened) >= least_px)


def _onward_stretches(shape: Shape, known: Array) -> Iterator[Array]:
    """The points of each stretch that runs on from the known crack."""
    ends = [0, *np.cumsum([len(line) for line in shape.trace.lines])]
    for start, end in pairwise(np.union1d(ends, np.flatnonzero(np.diff(known)) + 1)):
        if not known[start] and (start not in ends or end not in ends):
            yield np.arange(start, end)


def _has_opened(look: Look, stretch: Array, lyings: Sequence[Sequence[tuple[Look, Overlay]]]) -> bool:
    """A trace can miss a line that is there, so the pictures themselves must show that it was not, and now is."""

    def depth_in(others: Iterable[tuple[Look, Overlay]]) -> float:
        inspecting = ((other, lying) for other, lying in others if lying.inspected[stretch].any())
        other, lying = next(inspecting, None) or (look, look.on(look))
        return other.depth(transform_points(look.shape.points[stretch], lying.transform))

    now = min(map(depth_in, lyings[-LASTING:]))
    return now > _LEAST_DEPTH and depth_in(chain.from_iterable(lyings)) < _DEPTH_BEFORE * now
