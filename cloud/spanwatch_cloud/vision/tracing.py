"""Give a frame's runs of cracked tiles their traces, so that each sighting is one crack."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from spanwatch_cloud.vision.measuring.measures import Measures, measure
from spanwatch_cloud.vision.measuring.trace import METHOD, Trace, trace_runs
from spanwatch_cloud.vision.sightings import Sighting, sighting_of
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.evidence import decode_evidence
from spanwatch_shared.signatures.tiles import TILE_PX, Grid

_MOST_ONWARD = 32
_TOUCH_PX, _GAP_PX = 48, 160  # from a line's end: to any line, and to one that it points at
_POINTS_AT = 0.8
_OWN_POINTS = 50


@dataclass(frozen=True)
class Crack:
    sighting: Sighting
    trace: Trace
    measures: Measures | None
    method: int = METHOD


def trace_sightings(
    grid: Grid, scores: Array, skipped: bytes, runs: list[Sighting], evidence: Mapping[int, bytes]
) -> tuple[list[Crack], list[int]]:
    """Trace and measure runs. Those that one line joins become one sighting; one with two cracks becomes two.

    Also returns the inspected tiles that a crack runs on into, and that `evidence` lacks.
    """
    pixels = {tile: decode_evidence(jpeg) for tile, jpeg in evidence.items()} if runs else {}
    traced, onward = trace_runs(grid, pixels, [run.tiles for run in runs])
    cracks = []
    for each in traced:
        for tiles, trace in _apart(grid, sorted(tile for run in each.runs for tile in runs[run].tiles), each.trace):
            cracks.append(Crack(sighting_of(grid, tiles, scores, evidence), trace, measure(trace)))
    wanted = [tile for tile in onward if not (skipped and skipped[tile])][:_MOST_ONWARD]
    return sorted(cracks, key=lambda crack: crack.sighting.tiles), wanted


def tiles_at(grid: Grid, xy: Array) -> Array:
    rows, columns = grid.shape
    cells = (xy[:, :2] // TILE_PX).astype(int).clip(0, [columns - 1, rows - 1])
    return np.asarray(cells[:, 1] * columns + cells[:, 0])


def _apart(grid: Grid, tiles: list[int], trace: Trace) -> list[tuple[list[int], Trace]]:
    """A group of lines is a crack of its own if it is the main one in a tile. The rest go to the nearest."""
    if len(trace.lines) < 2:
        return [(tiles, trace)]
    points = np.vstack(trace.lines)[:, :2]
    line_of = np.repeat(np.arange(len(trace.lines)), [len(line) for line in trace.lines])
    group_of = _groups(trace, points, line_of)[line_of]
    counted = Counter(zip(tiles_at(grid, points).tolist(), group_of.tolist(), strict=True))
    main = {tile: group for (tile, group), _ in reversed(counted.most_common()) if tile in tiles}
    sizes = np.bincount(group_of)
    own = sorted(group for group in set(main.values()) if sizes[group] >= _OWN_POINTS)
    if len(own) < 2:
        return [(tiles, trace)]
    tree, owners = KDTree(points[np.isin(group_of, own)]), group_of[np.isin(group_of, own)]
    line_owners = owners[tree.query([line[len(line) // 2, :2] for line in trace.lines])[1]]
    nearest = owners[tree.query([np.add(grid.boxes[tile][:2], TILE_PX / 2) for tile in tiles])[1]]
    tile_owners = [main[tile] if main.get(tile) in own else near for tile, near in zip(tiles, nearest, strict=True)]
    return [
        (
            [tile for tile, owner in zip(tiles, tile_owners, strict=True) if owner == group],
            replace(trace, lines=tuple(line for line, o in zip(trace.lines, line_owners, strict=True) if o == group)),
        )
        for group in own
    ]


def _groups(trace: Trace, points: Array, line_of: Array) -> Array:
    """Each line's group. A hairline fades in and out, so a gap that it points across does not part it."""
    tree, joined = KDTree(points), np.zeros((len(trace.lines),) * 2, bool)
    for index, line in enumerate(trace.lines):
        for end in (line[:25, :2], line[::-1][:25, :2]):
            heading = (end[0] - end[-1]) / (np.hypot(*(end[0] - end[-1])) + 1e-6)
            near = np.array(tree.query_ball_point(end[0], _GAP_PX), int)
            distances = np.hypot(*(offsets := points[near] - end[0]).T)
            joined[index, line_of[near[(distances < _TOUCH_PX) | (offsets @ heading > _POINTS_AT * distances)]]] = True
    return np.asarray(csgraph.connected_components(joined, directed=False)[1])
