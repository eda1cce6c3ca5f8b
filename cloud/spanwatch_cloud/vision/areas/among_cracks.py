"""What areas mean for the cracks of their frame. A bar or a spall's edge is no crack, and a crack may leak."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from spanwatch_cloud.vision.areas.outlines import Area
from spanwatch_cloud.vision.cracks import Crack
from spanwatch_cloud.vision.defects import LEAKAGE, SPALL
from spanwatch_cloud.vision.measuring.measures import measure
from spanwatch_cloud.vision.measuring.profiles import SPACING_PX
from spanwatch_cloud.vision.sightings import placed
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.tiles import Grid

_EDGE_SHARE = 0.012  # of the frame's longer side: about how far an outline is off
_IN_SPALL = 0.7  # of a line that is only its edge or a bar
_LEAST_LEFT_PX = 120
_LEAKING_SHARE, _LEAKING_PX = 0.3, 200


def among_areas(cracks: Sequence[Crack], areas: Sequence[Area], grid: Grid, kept: Collection[int] = ()) -> list[Crack]:
    """Take spalls out of the cracks, but for those in a `kept` tile, and note which cracks have leakage along them."""
    spalls, leaks = ([each for each in areas if each.defect == defect] for defect in (SPALL, LEAKAGE))
    left = (each if set(kept) & {*each.sighting.tiles} else _outside(each, spalls, grid) for each in cracks)
    return sorted((_with_leakage(each, leaks, grid) for each in left if each), key=lambda each: each.sighting.tiles)


def touches(area: Area, cracks: Sequence[Crack], grid: Grid) -> bool:
    """Tell whether an area has any bearing on these cracks."""
    lines = (line for crack in cracks for line in crack.trace.lines)
    return area.defect in (SPALL, LEAKAGE) and any(_inside(line, [area], grid).any() for line in lines)


def _inside(line: Array, areas: Sequence[Area], grid: Grid) -> Array:
    margin_px = _EDGE_SHARE * max(grid.width, grid.height)
    return np.asarray(np.any([np.zeros(len(line), bool), *(each.holds(line, margin_px) for each in areas)], axis=0))


def _outside(crack: Crack, spalls: Sequence[Area], grid: Grid) -> Crack | None:
    """A line that runs on beyond a spall stays whole, but no width is read in the spall."""
    inside = [(line, _inside(line, spalls, grid)) for line in crack.trace.lines]
    if not any(held.any() for _, held in inside):
        return crack
    stays = [(line, held) for line, held in inside if held.mean() < _IN_SPALL]
    if sum((~held).sum() for _, held in stays) * SPACING_PX < _LEAST_LEFT_PX:
        return None
    lines = tuple(np.where(held[:, None] & [False, False, True], np.float32("nan"), line) for line, held in stays)
    trace, traced = replace(crack.trace, lines=lines), set(grid.tiles_at(np.vstack(lines)).tolist())
    if not (tiles := [tile for tile in crack.sighting.tiles if tile in traced]):
        return None
    measures = replace(measured, may_be_joint=crack.may_be_joint) if (measured := measure(trace)) else None
    if crack.may_be_joint and not measures:
        return None
    return Crack(placed(crack.sighting, grid, tiles), trace, measures, crack.method)


def _with_leakage(crack: Crack, leaks: Sequence[Area], grid: Grid) -> Crack:
    if not leaks or not crack.measures:
        return crack
    wet = np.concatenate([_inside(line, leaks, grid) for line in crack.trace.lines])
    is_leaking = bool(wet.mean() >= _LEAKING_SHARE or wet.sum() * SPACING_PX >= _LEAKING_PX)
    return replace(crack, measures=replace(crack.measures, leaking=is_leaking))
