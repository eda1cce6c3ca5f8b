"""Fit a candidate from the verdicts, try it against the active model, and promote it if it wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np
from sklearn.metrics import roc_auc_score

from spanwatch_cloud.actions.models import promote
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.assessment.comparison import ModelComparison, Pair
from spanwatch_cloud.retraining.area_candidates import MOST_PHOTOS, try_area
from spanwatch_cloud.retraining.holding_out import Group, TooFewVerdictsError, hold_out
from spanwatch_cloud.retraining.outlined import frames_with_outlines
from spanwatch_cloud.retraining.reviewed import ReviewedFrame, group_related, reviewed_frames
from spanwatch_cloud.retraining.verdict_samples import VerdictSamples, read_samples, training_set_of
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.training.base_set import BaseSet, extend_reference, marks_of
from spanwatch_cloud.training.refit import refit
from spanwatch_cloud.vision.defects import CRACK, several
from spanwatch_cloud.vision.model import Model
from spanwatch_shared.arrays import Array

OnProgress = Callable[[str, float], None]

_MOST_FRAMES = 10_000
_EVIDENCE_FITTED, _EVIDENCE_HELD_OUT = 3000, 6000


@dataclass(frozen=True)
class Retrained:
    recipe: str
    refusal: str | None
    model: str | None = None
    trial: ModelComparison | None = None

    def __str__(self) -> str:
        if not self.trial:
            return f"recipe {self.recipe}: {self.refusal}"
        outcome = f"was not promoted: {self.refusal}" if self.refusal else f"is now in use for recipe {self.recipe}"
        return (
            f"model {self.model} {outcome}\nfrom {self.trial.data}; against {self.trial.against}, {self.trial.figures}"
        )


def retrain_all(
    store: Store, by: Person, seed: int = 0, on_progress: OnProgress = lambda *_: None, promoting: bool = True
) -> list[Retrained]:
    """Retrain each recipe's model, for cracks and then for each kind of area. Raises if all verdicts are too few."""
    by.require("admin")
    with store.writing() as session:
        registry.register_shipped(session)
    with store.reading() as session:
        reviewed = {each: frames_with_outlines(session, each)[:MOST_PHOTOS] for each in preferences(session).areas}
        # They are in the order of their hashes, so the first ones are a fair sample.
        frames, tasks = reviewed_frames(session), list[tuple[str, str, list[list[ReviewedFrame]]]]()
        for recipe in sorted({frame.recipe for frame in frames}):  # each from the frames that it signed, and no others
            own = [each for each in frames if each.recipe == recipe][:_MOST_FRAMES]
            tasks.append((recipe, CRACK, group_related(session, own)))
        for defect, some in reviewed.items():
            tasks += [(recipe, defect, group_related(session, some)) for recipe in sorted({f.recipe for f in some})]
        tasks = tasks or [(min(registry.active_ids(session)), CRACK, [])]
    results = []
    for recipe, defect, groups in tasks:
        with store.reading() as session:
            active = registry.model_by_id(session, registry.active_ids(session)[recipe])
        try:
            if defect == CRACK:
                candidate, comparison = _try_candidate(store, active, groups, seed, on_progress)
            else:
                progress = partial(on_progress, f"learning {several(defect)}")
                candidate, comparison = try_area(store, active, defect, groups, seed, progress)
            results.append(_decide(store, by, candidate, comparison, promoting))
        except TooFewVerdictsError as error:
            if len(tasks) == 1:
                raise
            results.append(Retrained(recipe, str(error)))
    if not any(each.model for each in results):
        raise TooFewVerdictsError("; ".join(map(str, results)))
    return results


def _try_candidate(
    store: Store, active: Model, groups: Sequence[Group], seed: int, on_progress: OnProgress
) -> tuple[Model, ModelComparison]:
    """Every candidate starts from the model that was never retrained, so a verdict that is undone leaves no trace."""

    def step(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda share: on_progress(name, start + share * (end - start))

    with store.reading() as session:
        origin = registry.model_by_id(session, active.card.base or active.id)
    fitted, held_out = hold_out(groups, BaseSet.unpack(active.files.base), seed)
    rng = np.random.default_rng(seed)
    train = read_samples(store, fitted, origin, _EVIDENCE_FITTED, rng, step("reading verdicts", 0, 0.25))
    test = read_samples(store, held_out, origin, _EVIDENCE_HELD_OUT, rng, step("reading verdicts", 0.25, 0.45))
    base, samples = BaseSet.unpack(origin.files.base), training_set_of(train, origin)
    learnt = marks_of(frame.sha256 for group in fitted for frame in group)
    base = replace(base, reviewed=base.reviewed | learnt, familiar=extend_reference(base.familiar, samples, rng))
    candidate = Model(refit(origin, base, samples, seed, step("fitting", 0.45, 0.95)))
    candidate = candidate.with_heads(active.card.area_heads, origin.id)
    on_progress("comparing", 0.95)
    said, scores = _said(test), [test.by_verdict(test.reviewed.scores(model)) for model in (active, candidate)]
    flagged = [each >= model.calibration.cracked_at for each, model in zip(scores, (active, candidate), strict=True)]
    base_aucs = [
        _auc(base.check.cracked, base.check.scores(model), base.check.weight) for model in (active, candidate, origin)
    ]
    first_scores = np.concatenate([each.by_verdict(each.reviewed.scores(origin)) for each in (train, test)])
    return candidate, ModelComparison(
        against=active.id,
        seed=seed,
        verdicts_fitted=len(_said(train)),
        verdicts_held_out=len(said),
        error=Pair(*(float(((each - said) ** 2).mean()) for each in scores)),
        auc=Pair(*(_auc(said, each) for each in scores)),
        recall=Pair(
            *(float(np.average(each, weights=said * np.unique_counts(test.verdict).counts)) for each in flagged)
        ),
        false_alarms=Pair(*(float(each[said < 0.5].mean()) for each in flagged)),
        base_auc=Pair(*base_aucs[:2]),
        first_base_auc=base_aucs[2],
        agreement=_auc(np.concatenate([_said(train), said]), first_scores),
    )


def _said(samples: VerdictSamples) -> Array:
    return samples.by_verdict(samples.reviewed.cracked)


def _auc(cracked: Array, scores: Array, weights: Array | None = None) -> float:
    return float(roc_auc_score(cracked > 0.5, scores, sample_weight=weights))


def _decide(store: Store, by: Person, candidate: Model, comparison: ModelComparison, promoting: bool) -> Retrained:
    """A candidate that loses is kept too, so that an admin can overrule this."""
    with store.writing() as session:
        row, refusal = registry.register(session, candidate), comparison.objection
        if candidate.id == comparison.against:
            refusal = "it is the active model already, since the verdicts have not changed"
        elif row.chosen_at:
            refusal = "it was in use and was replaced, and the verdicts have not changed since"
        else:
            row.trial = msgspec.json.decode(msgspec.json.encode(comparison))
        if registry.active_model_id(session, candidate.recipe) != comparison.against:
            refusal = refusal or "another model was put to use meanwhile"
        if not (refusal := refusal or (None if promoting else "it won, and waits for `spanwatch model use`")):
            promote(session, by, candidate)
        record(session, by, f"retrained, which gave model {candidate.id}")
    return Retrained(candidate.recipe, refusal, candidate.id, comparison)
