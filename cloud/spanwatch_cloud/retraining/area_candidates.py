"""Teach a model one kind of area, and compare it with the active one on photos that neither has learnt from."""

import hashlib
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from spanwatch_cloud.assessment.comparison import ModelComparison, Pair
from spanwatch_cloud.retraining.holding_out import Group, TooFewVerdictsError
from spanwatch_cloud.retraining.outlined import OutlinedFrame, read_outlined
from spanwatch_cloud.retraining.reviewed import ReviewedFrame
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.training.area_heads import UNTAUGHT, Patches, joined, refit_head, shipped_base
from spanwatch_cloud.training.base_set import marks_of
from spanwatch_cloud.vision.areas.heads import Head, shipped_heads
from spanwatch_cloud.vision.areas.outlines import filled, outlines_by
from spanwatch_cloud.vision.defects import several
from spanwatch_cloud.vision.model import Model

FEWEST_PHOTOS, MOST_PHOTOS = 12, 200
_FEWEST_HELD_OUT, _HELD_OUT, _MOST_HELD_OUT = 3, 1 / 4, 2 / 3
_FOUND_FROM = 0.3  # of an outline
_OWN_KIND_AUC = 0.95  # an owner's own kind has no first model to be held to


def try_area(
    store: Store, active: Model, defect: str, groups: Sequence[Group], seed: int, on_progress: Callable[[float], None]
) -> tuple[Model, ModelComparison]:
    """Fit a candidate. It starts from the shipped head, so an outline that is undone leaves no trace."""
    origin, present = (heads.get(defect, UNTAUGHT) for heads in (shipped_heads(), active.heads))
    sides, read = _hold_out(defect, groups, present, seed), dict[int, OutlinedFrame | None]()
    for frame in (frames := [frame for side in sides for frame in side]):
        on_progress(len(read) / len(frames))
        with store.reading() as session:
            read[frame.id] = read_outlined(session, frame.id, defect)
    train, test = ([each for frame in side if (each := read[frame.id])] for side in sides)
    rng = np.random.default_rng(seed)
    taught, tried = (joined(each.outlined.patches(rng) for each in side) for side in (train, test))
    if not all(0 < (each.covered > 0.5).mean() < 1 for each in (taught, tried)):
        raise TooFewVerdictsError(f"too few photos show {several(defect)} that a person has outlined or confirmed")
    head = refit_head(origin, shipped_base().of(defect, 0), [each.outlined for each in train], seed)
    head = structs.replace(head, learnt=tuple(sorted(marks_of(frame.sha256 for frame in sides[0]))))
    check, heads, is_own = shipped_base().of(defect, 1), (present, head), origin is UNTAUGHT
    if is_own:
        check = joined([check, Patches(*(column[tried.covered > 0.5] for column in tried))])
    ious, recalls = zip(*(_outlining(each, defect, test) for each in heads), strict=True)
    errors = ((expit(each.odds(tried.features)) - tried.covered) ** 2 for each in heads)
    return active.with_heads(active.card.area_heads | {defect: head}, active.card.base or active.id), ModelComparison(
        against=active.id,
        seed=seed,
        verdicts_fitted=len(train),
        verdicts_held_out=len(test),
        error=Pair(*(float(np.average(each, weights=tried.weight)) for each in errors)),
        auc=Pair(*(_auc(each, tried) for each in heads)),
        recall=Pair(*recalls),
        base_auc=Pair(*(_auc(each, check) for each in heads)),
        first_base_auc=_OWN_KIND_AUC if is_own else _auc(origin, check),
        agreement=_auc(origin, joined([taught, tried])),
        defect=defect,
        iou=Pair(*ious),
    )


def _hold_out(defect: str, groups: Sequence[Group], present: Head, seed: int) -> tuple[Group, Group]:
    if (total := sum(map(len, groups))) < FEWEST_PHOTOS:
        raise TooFewVerdictsError(
            f"too few photos to learn {several(defect)}: they are outlined or judged in {total} colour photos, and "
            f"retraining needs {FEWEST_PHOTOS}"
        )
    fitted, held = list[ReviewedFrame](), list[ReviewedFrame]()
    for group in sorted(groups, key=lambda group: hashlib.sha256(b"%d" % seed + group[0].sha256).digest()):
        is_free = marks_of(frame.sha256 for frame in group).isdisjoint(present.learnt)
        has_room = len(held) < _HELD_OUT * total and len(held) + len(group) <= _MOST_HELD_OUT * total
        (held if is_free and has_room else fitted).extend(group)
    if len(held) < _FEWEST_HELD_OUT:
        raise TooFewVerdictsError(
            f"too few places to test a model on {several(defect)}: outline some in other views, since no view may "
            "both teach and test"
        )
    return fitted, held


def _outlining(head: Head, defect: str, frames: Sequence[OutlinedFrame]) -> tuple[float, float]:
    """Its IoU over all the frames, and the share of people's outlines that it finds."""
    common, either, found = 0.0, 0.0, list[bool]()
    for (picture, covered, _), grid, real in frames:
        extent, size = (grid.width, grid.height), [*covered.shape[::-1]]
        said = filled([each.outline for each in outlines_by(head, defect, head.cell_odds(picture), grid)], extent, size)
        common, either = common + np.nansum(np.minimum(said, covered)), either + np.nansum(np.maximum(said, covered))
        for mask in (filled([outline], extent, size) for outline in real):
            found.append(bool((mask * said).sum() > _FOUND_FROM * mask.sum()))
    return float(common / either), float(np.mean(found))


def _auc(head: Head, patches: Patches) -> float:
    return float(roc_auc_score(patches.covered > 0.5, head.odds(patches.features), sample_weight=patches.weight))
