"""Set some verdicts aside, on which to compare two models."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from spanwatch_cloud.retraining.reviewed import ReviewedFrame
from spanwatch_cloud.training.base_set import BaseSet, marks_of
from spanwatch_shared.arrays import Array
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

Group = Sequence[ReviewedFrame]

FEWEST_VERDICTS, FEWEST_OF_A_KIND = 20, 5
_FEWEST_HELD_OUT = 2  # of each kind
_HELD_OUT, _MOST_HELD_OUT = 1 / 4, 2 / 3


class TooFewVerdictsError(SpanwatchError):
    pass


def kinds_in(frames: Iterable[ReviewedFrame]) -> Array:
    """Count the verdicts that say "not a crack", and those that say "crack"."""
    return np.bincount(np.array([each.cracked for frame in frames for each in frame.verdicts], int), minlength=2)


def hold_out(groups: Sequence[Group], base: BaseSet, seed: int) -> tuple[list[Group], list[Group]]:
    """Split groups into those to fit on and those to compare on, none of which the active model has learnt from."""
    total = kinds_in(frame for group in groups for frame in group)
    if total.sum() < FEWEST_VERDICTS or total.min() < FEWEST_OF_A_KIND:
        raise TooFewVerdictsError(
            f"too few verdicts: {total[1]:,} say crack and {total[0]:,} say not a crack; retraining needs "
            f"{FEWEST_VERDICTS} in all, and {FEWEST_OF_A_KIND} of each kind"
        )

    def turn(group: Group) -> tuple[bool, bytes]:
        in_base = not base.photos.isdisjoint(marks_of(frame.sha256 for frame in group))
        return in_base, hashlib.sha256(b"%d" % seed + group[0].sha256).digest()

    def is_free(group: Group) -> bool:
        return base.reviewed.isdisjoint(marks_of(frame.sha256 for frame in group))

    wanted, held = np.maximum(_HELD_OUT * total, _FEWEST_HELD_OUT), np.zeros(2, int)
    sides: tuple[list[Group], list[Group]] = [], []
    for group in sorted(groups, key=turn):
        kinds = kinds_in(group)
        taken = bool(is_free(group) and kinds[held < wanted].any() and (held + kinds <= _MOST_HELD_OUT * total).all())
        sides[taken].append(group)
        held += taken * kinds
    if held.min() < _FEWEST_HELD_OUT:
        short = int(held.argmin())
        places = count(sum(bool(kinds_in(group)[short]) for group in filter(is_free, groups)), "place")
        raise TooFewVerdictsError(
            f"too few places to test a model: the verdicts that say {('not a crack', 'crack')[short]} come from "
            f"{places} that the active model has not learnt from. Give more such verdicts in other views, "
            "since no crack or view may both teach and test"
        )
    return sides
