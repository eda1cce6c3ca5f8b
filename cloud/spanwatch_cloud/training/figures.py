"""Score a model against labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from spanwatch_cloud.training.labelled import UNLABELLED, LabelledPhoto
from spanwatch_cloud.vision.model import Model
from spanwatch_cloud.vision.scan import Scan, scan
from spanwatch_shared.arrays import Array
from spanwatch_shared.parallel import run_ahead

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Outcome:
    """One photo's labelled tiles. A tile that was not inspected scores lowest."""

    cracked: Array
    scores: Array
    flagged: Array
    sightings: int
    false_sightings: int
    """Those that have an uncracked tile and no cracked one."""


def outcome(result: Scan, labels: Array) -> Outcome:
    known = labels != UNLABELLED
    scores = np.zeros(len(labels)) if result.unusable else result.scores
    flagged = np.zeros(len(labels), bool) if result.unusable else result.cracked
    false = sum(int(labels[list(sighting.tiles)].max() == 0) for sighting in result.sightings)
    return Outcome(labels[known] == 1, scores[known], flagged[known], len(result.sightings), false)


def evaluate(photos: Iterable[LabelledPhoto], model: Model) -> dict[str, list[Outcome]]:
    """Scan photos, and group the outcomes by collection and by the word before a name's hyphen, such as `deck`."""
    groups = defaultdict(list)
    for each, scanning in run_ahead(lambda each: scan(each.photo.gray, model, each.photo.thermal), photos):
        word, hyphen, _ = each.photo.name.partition("-")
        group = f"{each.collection} {word}" if hyphen and word.isalpha() else each.collection
        groups[group].append(outcome(scanning.result(), each.labels))
    return groups


def figures(outcomes: Sequence[Outcome]) -> Figures:
    """Compute AUC, recall and the other metrics. One that these labels cannot give is None."""
    cracked = np.hstack([each.cracked for each in outcomes])
    scores = np.hstack([each.scores for each in outcomes])
    flagged = np.hstack([each.flagged for each in outcomes])
    sound, both = int((~cracked).sum()), cracked.any() and not cracked.all()
    return {
        "auc": float(roc_auc_score(cracked, scores)) if both else None,
        "recall_at_5%_false": _recall_at(0.05, cracked, scores) if both else None,
        "recall": _share(flagged[cracked]),
        "false_alarms": _share(flagged[~cracked]),
        "accuracy": _share(flagged == cracked),
        "false_sightings_per_252": 252 * sum(each.false_sightings for each in outcomes) / sound if sound else None,
        "sightings_per_photo": sum(each.sightings for each in outcomes) / len(outcomes),
        "calibration_error": calibration_error(cracked, scores),
    }


def calibration_error(cracked: Array, scores: Array) -> float | None:
    """Give the mean gap between score and share cracked, over tiles scored above 0.1, in bins of 0.1."""
    if not (above := scores > 0.1).any():
        return None
    gaps = np.bincount((10 * scores[above]).astype(int).clip(0, 9), scores[above] - cracked[above])
    return float(np.abs(gaps).sum() / above.sum())


def _recall_at(false_alarms: float, cracked: Array, scores: Array) -> float:
    false, found, _ = roc_curve(cracked, scores, drop_intermediate=False)
    return float(found[false <= false_alarms].max())


def _share(truths: Array) -> float | None:
    return float(truths.mean()) if len(truths) else None
