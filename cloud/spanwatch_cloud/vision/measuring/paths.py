"""Link valley points into paths.

The points are joined in a minimum spanning forest. A step in it earns by its length where the valley is clear, and
pays where it is faint, broken or crosswise. A path is the walk that earns most, so it crosses a gap only if enough
crack lies beyond, and stops at the tip.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from spanwatch_cloud.vision.measuring.valleys import Valleys
from spanwatch_shared.arrays import Array

_NEIGHBOURS = 8
_STEP = 4.0  # in pixels of the point's level: anything longer holds a gap
_GAP_PX = 16
_EVEN_CLARITY = 2.0  # neither earns nor pays
_FULL_CLARITY = 5.0  # earns 1 a pixel; more would let a black pit pay for the way to it
_GAP_COST = 0.25  # a pixel
_LEAST_GAIN = 14
_COURSE = 5  # points to each side over which a detour is judged
_FREE_DETOUR, _DETOUR_COST = 0.12, 4.0
_FAINT_TAIL, _TAIL_GAIN = 0.45, 50  # a share of the depth, and the gain at which a faint tail is a crack too
_ROUNDS = 8  # each takes one path from every tree, which splits it for the next
_CHUNK = 20_000


class Path(NamedTuple):
    points: Array
    """Indices of valley points, in order. A branch ends on a point of the path that it leaves."""
    gain: float
    """About the length, in px, of a plain hairline that would be as convincing."""
    branch: bool


def find_paths(valleys: Valleys) -> list[Path]:
    count = len(valleys.xy)
    if count < 2:
        return []
    nearby = KDTree(valleys.xy, balanced_tree=False)
    first, second = _forest(valleys)
    gains = _gains(valleys, first, second)
    free, taken = np.ones(count, bool), np.zeros(count, bool)
    paths = []
    for _ in range(_ROUNDS):
        live = free[first] & free[second]
        first, second, gains = first[live], second[live], gains[live]
        walks, free = _best_walks(count, first, second, gains)
        if not walks:
            break
        for walk in walks:
            points, gain = _finished(valleys, walk)
            free[points if gain >= _LEAST_GAIN else walk] = False
            if gain >= _LEAST_GAIN:
                attached = _attached(valleys, nearby, taken, points)
                paths.append(Path(attached, gain, len(attached) > len(points)))
                taken[points] = True
                # What lies on a path's own shoulders is no branch.
                shoulders = nearby.query_ball_point(valleys.xy[points], 1.5 + 2 * valleys.scale_px[points])
                free[np.concatenate(shoulders)] = False
    return paths


def _steps(valleys: Valleys, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Their lengths, how far they are from running along the valley (0 to 1), and their scales."""
    places, along = (each.view(np.complex64)[:, 0] for each in (valleys.xy, valleys.along))
    step = (places[second] - places[first]).conj()
    length = np.abs(step) + 1e-3
    straight = ((step * along[first]).real ** 2 + (step * along[second]).real ** 2) / (2 * length**2)
    return length, 1 - straight, np.maximum(valleys.scale_px[first], valleys.scale_px[second])


def _pairs(valleys: Valleys) -> Iterator[tuple[Array, Array]]:
    """Each point with its nearest. Coarse points lie far apart, so fine ones must not crowd out their own kind."""
    for least_px, too_much_px in ((1, 4), (4, np.inf)):
        among = np.flatnonzero(valleys.scale_px >= least_px / 2)
        asking = np.flatnonzero((valleys.scale_px >= least_px) & (valleys.scale_px < too_much_px))
        tree = KDTree(valleys.xy[among], balanced_tree=False)
        for start in range(0, len(asking), _CHUNK):
            some = asking[start : start + _CHUNK]
            near = tree.query(valleys.xy[some], range(1, min(_NEIGHBOURS + 1, len(among)) + 1))[1]
            yield np.repeat(some, near.shape[1] - 1), among[near[:, 1:].ravel()]


def _forest(valleys: Valleys) -> tuple[Array, Array]:
    count, links = len(valleys.xy), []
    for first, second in _pairs(valleys):
        length, askew, scale_px = _steps(valleys, first, second)
        clarity = np.sqrt(valleys.clarity[first] * valleys.clarity[second])
        cost = (length + scale_px) * (1 + 3 * askew) / clarity
        usable = length < _GAP_PX + _STEP * scale_px
        links.append((cost[usable], first[usable].astype(np.int32), second[usable].astype(np.int32)))
    cost, first, second = (np.concatenate(column) for column in zip(*links, strict=True))
    forest = csgraph.minimum_spanning_tree(coo_array((cost, (first, second)), (count, count))).tocoo()
    return forest.row, forest.col


def _gains(valleys: Valleys, first: Array, second: Array) -> Array:
    length, askew, scale_px = _steps(valleys, first, second)
    clarity = np.minimum(valleys.clarity[first], valleys.clarity[second]).clip(max=_FULL_CLARITY)
    worth = (clarity - _EVEN_CLARITY) / (_FULL_CLARITY - _EVEN_CLARITY) - askew
    solid = np.minimum(length, _STEP * scale_px)
    # A wide line must be longer to convince: a blot is a short one.
    return np.asarray((solid * worth - (length - solid) * (_GAP_COST + askew)) / np.sqrt(scale_px))


def _best_walks(count: int, first: Array, second: Array, gains: Array) -> tuple[list[Array], Array]:
    """The best walk in each tree that has a good one, and which points are in those trees."""
    for _ in range(3):  # No walk ends on a step that pays, and such twigs are most of the forest.
        degrees = np.bincount(np.r_[first, second], minlength=count)
        useful = (gains > 0) | ((degrees[first] > 1) & (degrees[second] > 1))
        first, second, gains = first[useful], second[useful], gains[useful]
    tree_of = csgraph.connected_components(coo_array((np.ones(len(first)), (first, second)), (count, count)), False)[1]
    hopeful = np.bincount(tree_of[first], gains.clip(0), tree_of.max() + 1) >= _LEAST_GAIN
    roots = np.unique(tree_of, return_index=True)[1][hopeful]
    # One more point, `count`, is the parent of every root, so that one search orders them all.
    ends = np.r_[first, np.full(len(roots), count)], np.r_[second, roots]
    order, parents = csgraph.breadth_first_order(
        coo_array((np.ones(len(ends[0])), ends), (count + 1,) * 2), count, False
    )
    to_parent = np.zeros(count + 1)
    to_parent[np.where(parents[first] == second, first, second)] = gains

    best, runner_up = [0.0] * (count + 1), [0.0] * (count + 1)
    child, other_child = [-1] * (count + 1), [-1] * (count + 1)
    upward = order[:0:-1]
    for point, parent, step in zip(upward.tolist(), parents[upward].tolist(), to_parent[upward].tolist(), strict=True):
        gain = best[point] + step
        if gain > best[parent]:
            runner_up[parent], other_child[parent] = best[parent], child[parent]
            best[parent], child[parent] = gain, point
        elif gain > runner_up[parent]:
            runner_up[parent], other_child[parent] = gain, point

    def descent(point: int) -> list[int]:
        points = []
        while point >= 0:
            points.append(point)
            point = child[point]
        return points

    through = np.add(best, runner_up)[:count]
    good = np.flatnonzero(through >= _LEAST_GAIN)
    good = good[np.argsort(-through[good], kind="stable")]
    tops = good[np.sort(np.unique(tree_of[good], return_index=True)[1])]
    walks = [np.array(descent(other_child[top])[::-1] + descent(top)) for top in tops.tolist()]
    return walks, np.isin(tree_of, tree_of[tops])


def _finished(valleys: Valleys, walk: Array) -> tuple[Array, float]:
    """The best part of a walk, now that its course is known: a crack gets somewhere, and a chain of pits wanders."""
    xy, steps = valleys.xy[walk], np.arange(len(walk) - 1)
    lengths, _, scale_px = _steps(valleys, walk[:-1], walk[1:])
    way = np.r_[0, np.cumsum(lengths)]
    behind, ahead = (steps - _COURSE).clip(0), (steps + 1 + _COURSE).clip(max=len(walk) - 1)
    detour = 1 - np.hypot(*(xy[ahead] - xy[behind]).T) / (way[ahead] - way[behind])
    fines = _DETOUR_COST * (detour - _FREE_DETOUR).clip(0) * lengths / np.sqrt(scale_px)
    earned = np.r_[0, np.cumsum(_gains(valleys, walk[:-1], walk[1:]) - fines)]
    end = int(np.argmax(earned - np.minimum.accumulate(earned)))
    start = int(np.argmin(earned[: end + 1]))
    depths = valleys.depth[walk]
    start += _tail(depths[start : end + 1], earned[start : end + 1] - earned[start])
    end -= _tail(depths[start : end + 1][::-1], earned[end] - earned[start : end + 1][::-1])
    return walk[start : end + 1], float(earned[end] - earned[start])


def _tail(depths: Array, earned: Array) -> int:
    """How many leading points are texture that lies at the tip: much fainter than the crack, and soon over."""
    doubtful = min(int(np.argmax(earned >= min(_TAIL_GAIN, earned.max()))), len(depths) // 2)
    deep = depths[: doubtful + 1] >= _FAINT_TAIL * np.median(depths[doubtful : doubtful + 12])
    # The start after which the deep points outnumber the faint ones by most.
    return int(np.argmin(np.r_[0, np.cumsum(np.where(deep, 1, -1.5))][:-1]))


def _attached(valleys: Valleys, nearby: KDTree, taken: Array, points: Array) -> Array:
    """Closes the gap between a branch and the path that it leaves."""
    for _ in range(2):
        distances, near = nearby.query(valleys.xy[points[-1]], min(24, len(taken)))
        reached = near[taken[near] & (distances < 8 + _STEP * valleys.scale_px[near])]
        points = np.r_[points, reached[:1]][::-1]
    return points
