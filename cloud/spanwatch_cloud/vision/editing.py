"""Apply a person's edits to a frame's cracks. Edits name places, not cracks, so they can be applied again in order."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from spanwatch_cloud.vision.cracks import Crack
from spanwatch_cloud.vision.measuring.measures import measure, read_at
from spanwatch_cloud.vision.measuring.mosaic import Mosaic
from spanwatch_cloud.vision.measuring.profiles import evenly
from spanwatch_cloud.vision.measuring.snapping import corridor_px, snap
from spanwatch_cloud.vision.measuring.trace import is_line, length_px, read_traces, runs_where
from spanwatch_cloud.vision.sightings import placed, sighting_of
from spanwatch_shared.arrays import Array
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.signatures.tiles import Grid

Tool = Literal["erase", "extend", "draw", "cut", "width-at"]

_SAME_LINE_PX, _JUNCTION_PX = 7, 14
_BANKS_PX = 16


@dataclass(frozen=True)
class Edit:
    tool: Tool
    points: tuple[tuple[float, float], ...]
    """In the frame's pixels. A line for "draw", and for "extend", which starts on a trace; a place or a stroke for
    "erase"; and else a place."""
    reach_px: float
    """How near to them the person could point."""

    @property
    def xy(self) -> Array:
        return evenly(np.array(self.points)) if self.points[1:] else np.array(self.points)

    def tiles_needed(self, grid: Grid) -> set[int]:
        """Give the tiles whose pixels it is snapped to and measured in."""
        if self.tool not in ("draw", "extend"):
            return set()
        reach_px = corridor_px(np.array(self.points), self.reach_px) + _BANKS_PX
        corners = reach_px * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
        return set(grid.tiles_at((self.xy[:, None] + corners).reshape(-1, 2)).tolist())


class Editor:
    """A frame's cracks, as edits change them. One that no edit has touched stays the same object."""

    def __init__(self, mosaic: Mosaic, scores: Array, cracks: Iterable[Crack]) -> None:
        self._mosaic, self._grid, self._scores, self.cracks = mosaic, mosaic.grid, scores, list(cracks)
        self._chosen_places: list[Array] = []

    def replay(self, edits: Iterable[Edit]) -> None:
        """Apply stored edits. One whose crack was drawn by an edit that is now undone does nothing."""
        for edit in edits:
            with suppress(SpanwatchError):
                self.apply(edit)

    def apply(self, edit: Edit) -> list[Crack]:
        """Apply an edit and return the cracks that it has made, or raise and change nothing."""
        old, new = {"erase": self._erase, "cut": self._cut, "width-at": self._read}.get(edit.tool, self._draw)(edit)
        self.cracks = sorted([*(c for c in self.cracks if c is not old), *new], key=lambda crack: crack.sighting.tiles)
        return new

    def nearest(self, xy: Array, reach_px: float) -> Crack | None:
        """Find the crack whose edge comes nearest to some of these points, if it comes within reach."""
        traced = ((index, crack) for index, crack in enumerate(self.cracks) if crack.trace.lines)
        away_px = {index: _away_px(crack.trace.lines, xy).min() - _bank_px(crack) for index, crack in traced}
        index = min(away_px, key=away_px.__getitem__, default=None)
        return self.cracks[index] if index is not None and away_px[index] <= reach_px else None

    def _pointed_at(self, xy: Array, reach_px: float) -> Crack:
        if not (crack := self.nearest(xy, reach_px)):
            raise SpanwatchError("there is no trace at that place, so nothing was changed")
        return crack

    def _erase(self, edit: Edit) -> tuple[Crack | None, list[Crack]]:
        lines = (crack := self._pointed_at(xy := edit.xy, edit.reach_px)).trace.lines
        if len(xy) > 1:
            kept = [
                run
                for line in lines
                for run in runs_where(line, _away_px([xy], line) > edit.reach_px + _bank_px(crack))
            ]
        else:
            index, at = _place_on(lines, xy)
            others = [*lines[:index], *lines[index + 1 :]]
            start, end = _between_junctions(lines[index], at, others)
            kept = others + [part for part in (lines[index][: start + 1], lines[index][end:]) if is_line(part)]
        if not kept:
            raise SpanwatchError(
                "that is the whole trace: drag along the part that is wrong, or give the verdict “Not a crack”"
            )
        traced = set(self._tiles_of(kept))
        tiles = [tile for tile in crack.sighting.tiles if tile in traced] or crack.sighting.tiles
        return crack, [self._changed(crack, tiles, kept)]

    def _draw(self, edit: Edit) -> tuple[Crack | None, list[Crack]]:
        crack = self._pointed_at(edit.xy[:1], edit.reach_px) if edit.tool == "extend" else None
        (drawn,) = read_traces(self._mosaic, [[snap(self._mosaic, np.array(edit.points), edit.reach_px)]])
        traced = [line for each in self.cracks for line in each.trace.lines]
        same_px = max(_SAME_LINE_PX, np.nanmax([0, *drawn.lines[0][:, 2]]) / 2)
        if not (lines := runs_where(drawn.lines[0], _away_px(traced, drawn.lines[0]) > same_px)):
            raise SpanwatchError("that line is too short, or is traced already")
        owners = {tile: each for each in self.cracks for tile in each.sighting.tiles}
        tiles = self._tiles_of(lines)
        free = [tile for tile in tiles if tile not in owners]
        untraced = (owners[tile] for tile in tiles if tile in owners and not owners[tile].trace.lines)
        # No tile is in two sightings, so a crack that has none to itself joins the one beside it.
        if crack := crack or next(untraced, None) or (None if free else owners[tiles[0]]):
            looks = crack if crack.measures else replace(crack, trace=drawn)
            return crack, [self._changed(looks, [*crack.sighting.tiles, *free], [*crack.trace.lines, *lines])]
        unseen = set(free).difference(self._mosaic.pixels)
        return None, [
            self._changed(Crack(sighting_of(self._grid, free, self._scores, unseen), drawn, None), free, lines)
        ]

    def _cut(self, edit: Edit) -> tuple[Crack | None, list[Crack]]:
        lines = (crack := self._pointed_at(edit.xy, edit.reach_px)).trace.lines
        index, at = _place_on(lines, edit.xy)
        sides, left = [[lines[index][: at + 1]], [lines[index][at:]]], [*lines[:index], *lines[index + 1 :]]
        while left:  # each branch goes with what it is nearest to, the nearest first
            gaps_px = np.array([[_away_px(side, line).min() for line in left] for side in sides])
            side, nearest = np.unravel_index(gaps_px.argmin(), gaps_px.shape)
            sides[side].append(left.pop(nearest))
        sides, tiles = [list(filter(is_line, side)) for side in sides], np.array(crack.sighting.tiles)
        if not all(sides) or len(tiles) < 2:
            raise SpanwatchError("that is too near the end of the crack, or the crack is too short to be cut")
        middles = np.array([np.add(box[:2], np.divide(box[2:], 2)) for box in (self._grid.boxes[t] for t in tiles)])
        lean = _away_px(sides[0], middles) - _away_px(sides[1], middles)
        is_second = lean > 0
        is_second[[lean.argmin(), lean.argmax()]] = False, True
        owned = tiles[~is_second].tolist(), tiles[is_second].tolist()
        return crack, [self._changed(crack, own, side) for own, side in zip(owned, sides, strict=True)]

    def _read(self, edit: Edit) -> tuple[Crack | None, list[Crack]]:
        lines = (crack := self._pointed_at(edit.xy, edit.reach_px)).trace.lines
        index, at = _place_on(lines, edit.xy)
        if not crack.measures or not (measures := read_at(crack.trace, crack.measures, lines[index][at, :2])):
            raise SpanwatchError("no width can be read there: choose a place where the trace is not dashed")
        self._chosen_places.append(lines[index][at, :2])
        return crack, [replace(crack, measures=measures)]

    def _changed(self, crack: Crack, tiles: Sequence[int], lines: Sequence[Array]) -> Crack:
        """Measured anew. A place that a person chose for its width holds while the trace passes it."""
        trace = replace(crack.trace, lines=tuple(sorted(lines, key=length_px, reverse=True)))
        if measures := measure(trace):
            for place in (each for each in self._chosen_places if _away_px(lines, each[None])[0] < 1):
                measures = read_at(trace, measures, place) or measures
            measures = replace(measures, may_be_joint=crack.may_be_joint, leaking=crack.leaking)
        return Crack(placed(crack.sighting, self._grid, sorted(tiles)), trace, measures, crack.method)

    def _tiles_of(self, lines: Sequence[Array]) -> list[int]:
        """The one with most of them first."""
        tiles, points = np.unique(self._grid.tiles_at(np.vstack(lines)), return_counts=True)
        return list(tiles[np.argsort(-points, kind="stable")].tolist())


def _bank_px(crack: Crack) -> float:
    return crack.measures.greatest.high / 2 if crack.measures else 0


def _away_px(lines: Sequence[Array], xy: Array) -> Array:
    return np.asarray(KDTree(np.vstack([np.empty((0, 2)), *(line[:, :2] for line in lines)])).query(xy[:, :2])[0])


def _place_on(lines: Sequence[Array], xy: Array) -> tuple[int, int]:
    """The line that is nearest to a place, and its nearest point."""
    away_px = [np.hypot(*(line[:, :2] - xy[0]).T) for line in lines]
    index = min(range(len(lines)), key=lambda each: away_px[each].min())
    return index, int(away_px[index].argmin())


def _between_junctions(line: Array, at: int, others: Sequence[Array]) -> tuple[int, int]:
    ends = np.vstack([np.empty((0, 2)), *(other[[0, -1], :2] for other in others)])
    away_px, junctions = KDTree(line[:, :2]).query(ends)
    junctions = junctions[away_px <= _JUNCTION_PX]
    return int(junctions[junctions < at].max(initial=0)), int(junctions[junctions > at].min(initial=len(line) - 1))
