"""Link ridge points into paths.

The points are joined in a minimum spanning forest. A step in it earns by its length where the segmenter is sure, and
pays where it doubts, or the ridge is broken or crosswise. A path is the walk that earns most, so it crosses a gap only
if enough crack lies beyond, and stops at the tip.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from spanwatch_cloud.vision.measuring.ridges import Ridges
from spanwatch_shared.arrays import Array

_NEIGHBOURS = 10
_STEP = 6.5  # times a point's scale: anything longer holds a gap
_GAP_PX = 40
_EVEN_ODDS = -0.6  # neither earns nor pays
_FULL_ODDS = 3.0  # earns 1 a pixel; more would let a short, plain mark pay for the way to it
_GAP_COST = 0.35  # a pixel
_LEAST_GAIN = 10
_ROUNDS = 8  # each takes one path from every tree, which splits it for the next


class Path(NamedTuple):
    points: Array
    """Indices of ridge points, in order. A branch ends on a point of the path that it leaves."""
    gain: float
    """About the length, in px, of a plain hairline that would be as convincing."""


def find_paths(ridges: Ridges) -> list[Path]:
    count = len(ridges.xy)
    if count < 2:
        return []
    nearby, scale_px = KDTree(ridges.xy, balanced_tree=False), ridges.scale_px
    first, second = _forest(ridges, nearby)
    gains = _gains(ridges, first, second)
    free, taken = np.ones(count, bool), np.zeros(count, bool)
    paths = []
    for _ in range(_ROUNDS):
        live = free[first] & free[second]
        first, second, gains = first[live], second[live], gains[live]
        walks, free = _best_walks(count, first, second, gains)
        if not walks:
            break
        for points, gain in walks:
            if free[points].mean() > 0.5:
                paths.append(Path(_attached(nearby, scale_px, taken, points), gain))
                taken[points] = True
            # What lies on a path's own shoulders is no branch.
            reach_px = np.maximum(6 * scale_px[points], 0.6 * ridges.width_px[points])
            free[np.concatenate(nearby.query_ball_point(ridges.xy[points], reach_px))] = False
    return paths


def _steps(ridges: Ridges, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """Their lengths, how far they are from running along the ridge (0 to 1), and their scales."""
    places, along = (each.view(np.complex64)[:, 0] for each in (ridges.xy, ridges.along))
    step, scale_px = (places[second] - places[first]).conj(), ridges.scale_px
    length = np.abs(step) + 1e-3
    straight = ((step * along[first]).real ** 2 + (step * along[second]).real ** 2) / (2 * length**2)
    return length, 1 - straight, np.maximum(scale_px[first], scale_px[second])


def _worth(ridges: Ridges, first: Array, second: Array) -> Array:
    odds = (ridges.odds[first] + ridges.odds[second]) / 2
    return np.asarray(((odds - _EVEN_ODDS) / (_FULL_ODDS - _EVEN_ODDS)).clip(-1, 1))


def _forest(ridges: Ridges, nearby: KDTree) -> tuple[Array, Array]:
    count = len(ridges.xy)
    near = nearby.query(ridges.xy, range(2, min(_NEIGHBOURS + 1, count) + 1))[1]
    first, second = np.repeat(np.arange(count), near.shape[1]), near.ravel()
    length, askew, scale_px = _steps(ridges, first, second)
    cost = (length + scale_px) * (1 + 2 * askew) * (2 - _worth(ridges, first, second))
    usable = length < _GAP_PX + _STEP * scale_px
    links = coo_array((cost[usable], (first[usable].astype(np.int32), second[usable].astype(np.int32))), (count, count))
    forest = csgraph.minimum_spanning_tree(links).tocoo()
    return forest.row, forest.col


def _gains(ridges: Ridges, first: Array, second: Array) -> Array:
    length, askew, scale_px = _steps(ridges, first, second)
    solid = np.minimum(length, _STEP * scale_px)
    earned = solid * (_worth(ridges, first, second) - askew / 2) - (length - solid) * (_GAP_COST + askew)
    # A wide line must be longer to convince: a blot is a short one.
    return np.asarray(earned / np.sqrt(scale_px))


def _best_walks(count: int, first: Array, second: Array, gains: Array) -> tuple[list[Path], Array]:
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
    walks = [Path(np.array(descent(other_child[top])[::-1] + descent(top)), through[top]) for top in tops.tolist()]
    return walks, np.isin(tree_of, tree_of[tops])


def _attached(nearby: KDTree, scale_px: Array, taken: Array, points: Array) -> Array:
    """Closes the gap between a branch and the path that it leaves."""
    for _ in range(2):
        distances, near = nearby.query(nearby.data[points[-1]], min(24, len(taken)))
        reached = near[taken[near] & (distances < 10 + _STEP * scale_px[near])]
        points = np.r_[points, reached[:1]][::-1]
    return points
