"""Trace the centre lines of a frame's sightings, and say which tiles are missing to finish them."""

import struct
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_propagation
from scipy.sparse import coo_array, csgraph

from spanwatch_cloud.vision.measuring.mosaic import Mosaic
from spanwatch_cloud.vision.measuring.paths import Path, find_paths
from spanwatch_cloud.vision.measuring.profiles import Profiles, read_profiles
from spanwatch_cloud.vision.measuring.segmenter import Segmenter, shipped_segmenter
from spanwatch_cloud.vision.measuring.valleys import Valleys, find_valleys
from spanwatch_cloud.vision.measuring.widths import find_widths
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.tiles import Grid

METHOD = 2
"""Raised whenever a change would move widths or lengths."""

_HEADER = struct.Struct("<4dI")
_STEPS_PER_PX = 64  # a power of two, so that float32 holds a stored value exactly
_SIDE_GAIN = 28  # what a line needs beside a better one
_FAINT_SIDE_GAIN = 80  # and if it is also much fainter
_FAINT = 0.4
_SURE_ODDS, _DOUBTFUL_ODDS = 1.5, 0.0  # a line's median
_SLENDER = 7  # length over width
_ONWARD_GAIN = 60  # what a line needs, with the clarity below, to be worth a tile on the link
_ONWARD_CLARITY = 5.0


@dataclass(frozen=True, eq=False)
class Trace:
    lines: tuple[Array, ...]
    """Each (points, 3) float32, about 4 px apart, the longest line first: x and y in the frame, with pixel centres
    at whole numbers, and the width in px, or NaN where it could not be measured."""
    blur_px: tuple[float, float, float] = (1.0, 1.0, 1.0)
    """The blur's sigma: the least that it may be, the one taken out of the widths, and the most."""
    darkness: float = 1.0
    """The share of light that the crack swallows. Times a thin crack's width, it is free of any doubt in the blur."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.pack() == other.pack()

    def __hash__(self) -> int:
        return hash(self.pack())

    def pack(self) -> bytes:
        """Serialise to 1/64 px. Each point is stored as the step from the last, which compresses well."""
        points = np.vstack([np.zeros((0, 3)), *self.lines]) * _STEPS_PER_PX
        steps = np.diff(np.rint(np.nan_to_num(points, nan=-1)), axis=0, prepend=0)
        numbers = np.r_[[len(line) for line in self.lines], steps.T.ravel()].astype("<i4")
        planes = numbers.view(np.uint8).reshape(-1, 4).T.tobytes()
        return _HEADER.pack(*self.blur_px, self.darkness, len(self.lines)) + zlib.compress(planes)

    @classmethod
    def unpack(cls, packed: bytes) -> "Trace":
        low, blur_px, high, darkness, count = _HEADER.unpack_from(packed)
        planes = np.frombuffer(zlib.decompress(packed[_HEADER.size :]), np.uint8)
        numbers = planes.reshape(4, -1).T.ravel().view("<i4")
        points = (np.cumsum(numbers[count:].reshape(3, -1).T, axis=0) / _STEPS_PER_PX).astype(np.float32)
        points[points[:, 2] < 0, 2] = np.nan
        return cls(tuple(np.split(points, np.cumsum(numbers[:count]))[:-1]), (low, blur_px, high), darkness)


@dataclass(frozen=True)
class Traced:
    runs: tuple[int, ...]
    """Indices of runs: more than one where a line joins them through held tiles that are not cracked."""
    trace: Trace


def trace_runs(grid: Grid, pixels: Mapping[int, Gray], runs: Sequence[Sequence[int]]) -> tuple[list[Traced], list[int]]:
    """Trace each run into one `Traced`, and list the missing tiles that a clear crack runs into, surest first.

    `pixels` is the decoded evidence by tile. Some tiles of a run may be missing from it.
    """
    mosaic = Mosaic(grid, pixels)
    traced, sureness = _follow(mosaic, _within_reach(mosaic, runs), dict(enumerate(runs)), shipped_segmenter())
    # The segmenter takes a faint, straight crack for a board's mark. With nothing else there, it is the sighting.
    bare = {index: runs[index] for each in traced if not each.trace.lines for index in each.runs}
    plain, more = _follow(mosaic, sorted({tile for run in bare.values() for tile in run} & set(pixels)), bare, None)
    traced = sorted([each for each in traced if each.trace.lines] + plain, key=lambda each: each.runs)
    sureness = more | sureness
    return traced, sorted(sureness, key=lambda tile: (-sureness[tile], tile))


def _follow(
    mosaic: Mosaic, tiles: list[int], runs: Mapping[int, Sequence[int]], segmenter: Segmenter | None
) -> tuple[list[Traced], dict[int, float]]:
    """The lines in `tiles`, for runs by their index, and the onward tiles."""
    if not tiles:
        return [Traced((index,), Trace(())) for index in runs], {}
    valleys = find_valleys(mosaic, tiles, segmenter)
    groups = _group(mosaic, valleys, find_paths(valleys), list(runs.values()))
    paths = [path for _, members in groups for path in members]
    rough = [np.column_stack([valleys.xy[path.points], 1 + 2.5 * valleys.scale_px[path.points]]) for path in paths]
    profiles = iter(read_profiles(mosaic, rough) if paths else [])
    indices = list(runs)
    traced = [
        Traced(tuple(indices[place] for place in places), _trace(mosaic.grid, [next(profiles) for _ in members]))
        for places, members in groups
    ]
    return traced, _onward_tiles(mosaic, valleys, paths)


def _trace(grid: Grid, lines: list[Profiles]) -> Trace:
    """`lines` has the most convincing first. Beside that one, a line that is stubby for its width is a blot."""
    if not lines:
        return Trace(())
    lines = lines[:1] + [line for line in lines[1:] if length_px(line.xy) >= _SLENDER * line.unit_px.mean()]
    widths = find_widths(lines)
    stored = [_stored(grid, line.xy, widths_px) for line, widths_px in zip(lines, widths.by_line, strict=True)]
    return Trace(tuple(sorted(stored, key=length_px, reverse=True)), widths.blur_px, widths.darkness)


def length_px(line: Array) -> float:
    return float(np.hypot(*np.diff(line[:, :2], axis=0).T).sum())


def _stored(grid: Grid, xy: Array, widths_px: Array) -> Array:
    """Rounded as `pack` does, so that a stored trace measures the same as a fresh one."""
    line = np.column_stack([xy.clip(0, [grid.width - 1, grid.height - 1]), widths_px])
    return np.asarray(np.rint(line * _STEPS_PER_PX) / _STEPS_PER_PX, np.float32)


def _within_reach(mosaic: Mosaic, runs: Sequence[Sequence[int]]) -> list[int]:
    """The held tiles that a line from a run could get to."""
    held, in_runs = np.zeros((2, *mosaic.grid.shape), bool)
    held.flat[list(mosaic.pixels)] = in_runs.flat[[tile for run in runs for tile in run]] = True
    return np.flatnonzero(binary_propagation(in_runs & held, np.ones((3, 3)), held)).tolist()


def _group(
    mosaic: Mosaic, valleys: Valleys, paths: list[Path], runs: Sequence[Sequence[int]]
) -> list[tuple[tuple[int, ...], list[Path]]]:
    """Runs with their paths. A path belongs to the runs that it crosses, and to the path that it leaves."""
    run_of = {tile: index for index, run in enumerate(runs) for tile in run}
    crossed = [
        {run_of[tile] for tile in np.unique(mosaic.tiles_at(valleys.xy[path.points])).tolist() if tile in run_of}
        for path in paths
    ]
    depths = [float(np.median(valleys.depth[path.points])) for path in paths]
    marks = _board_marks(valleys, paths, crossed, depths)
    leader: dict[int, int] = {}
    owner: dict[int, int] = {}
    links: list[tuple[int, int]] = []
    kept: list[Path] = []
    for index in sorted(set(range(len(paths))) - marks, key=lambda each: (-paths[each].gain, each)):
        path = paths[index]
        leaders = {leader.setdefault(run, index) for run in crossed[index]} - {index}
        faint = any(depths[index] < _FAINT * depths[each] for each in leaders)
        scale_px = 1 if path.branch else np.median(valleys.scale_px[path.points])
        needed = max(_SIDE_GAIN * np.sqrt(scale_px), _FAINT_SIDE_GAIN if faint else 0)
        bolder = all(depths[each] < _FAINT * depths[index] for each in leaders)
        if (not bolder or not crossed[index]) and path.gain < needed:
            continue
        node = len(runs) + len(kept)
        kept.append(path)
        links += [(node, run) for run in crossed[index]]
        links += [(node, other) for point in path.points.tolist() if (other := owner.setdefault(point, node)) != node]
    count = len(runs) + len(kept)
    graph = coo_array((np.ones(len(links)), np.array(links, int).reshape(-1, 2).T), (count, count))
    labels = csgraph.connected_components(graph, directed=False)[1].tolist()
    groups: dict[int, tuple[list[int], list[Path]]] = {}
    for index, label in enumerate(labels[: len(runs)]):
        groups.setdefault(label, ([], []))[0].append(index)
    for path, label in zip(kept, labels[len(runs) :], strict=True):
        if label in groups:
            groups[label][1].append(path)
    return [(tuple(indices), members) for indices, members in groups.values()]


def _board_marks(valleys: Valleys, paths: list[Path], crossed: list[set[int]], depths: list[float]) -> set[int]:
    """The paths that the segmenter doubts, in runs where it is sure of another, unless they are much darker."""
    odds = [np.sort(valleys.odds[path.points])[len(path.points) // 2] for path in paths]
    sure = [index for index, path in enumerate(paths) if path.gain >= _SIDE_GAIN and _SURE_ODDS < odds[index] < np.inf]
    return {
        index
        for index in range(len(paths))
        if odds[index] < _DOUBTFUL_ODDS
        and any(crossed[each] & crossed[index] and depths[each] > _FAINT * depths[index] for each in sure)
    }


def _onward_tiles(mosaic: Mosaic, valleys: Valleys, paths: list[Path]) -> dict[int, float]:
    """Missing tiles that a clear line ends at, or runs too close along to be measured, each with its clarity."""
    sureness: dict[int, float] = {}

    def want(xy: Array, clarity: float, least_points: int) -> None:
        tiles, counts = np.unique(mosaic.tiles_at(xy)[0][mosaic.holders(xy) < 0], return_counts=True)
        if clarity >= _ONWARD_CLARITY:
            for tile in tiles[(tiles >= 0) & (counts >= least_points)].tolist():
                sureness[tile] = max(sureness.get(tile, 0), clarity)

    for path in paths:
        if path.gain < _ONWARD_GAIN:
            continue
        line = valleys.take(path.points)
        for end in (line.take(np.arange(len(line.xy))[::way][:12]) for way in (1, -1)):
            heading = end.xy[0] - end.xy[min(4, len(end.xy) - 1)]
            beyond = end.xy[:1] + heading / (np.hypot(*heading) + 1e-6) * (6 + 4 * end.scale_px[:3].max())
            want(beyond, float(np.median(end.clarity)), 1)
        bank = line.along[:, ::-1] * [-1, 1] * (1 + 4 * line.scale_px[:, None])
        want(np.vstack([line.xy - bank, line.xy + bank]), float(np.median(line.clarity)), max(len(line.xy) // 4, 4))
    return sureness
