"""Split crops into folds, and score what a classifier says of those that it was not fitted on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from spanwatch_cloud.studies.crops import Crops
from spanwatch_shared.arrays import Array


class Split(NamedTuple):
    """The indices of the crops to fit on, and of those to test on."""

    fitted: Array
    unseen: Array


class Predictions(NamedTuple):
    """Some crops' indices, a classifier's decisions on them, and scores that are higher for a likelier crack."""

    crops: Array
    flagged: Array
    scores: Array

    def among(self, chosen: Array) -> "Predictions":
        """Keep the crops that are `chosen`, which has a truth value for every crop of the study."""
        return Predictions(*(part[chosen[self.crops]] for part in self))


class Figures(NamedTuple):
    """A classifier's metrics, as means over folds. Cracked is the positive label."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    auc: float
    accuracy_sd: float


def folds_of(crops: Array, cracked: Array, folds: int, seed: int) -> list[Split]:
    """Split crops into folds that each have the same share of cracked ones."""
    splits = StratifiedKFold(folds, shuffle=True, random_state=seed).split(crops, cracked[crops])
    return [Split(crops[fitted], crops[unseen]) for fitted, unseen in splits]


def fit_and_predict(classifier: Any, fitted: Array, unseen: Array, cracked: Array, split: Split) -> Predictions:
    """Fit on the rows `fitted`, then predict the rows `unseen`."""
    classifier.fit(fitted, cracked[split.fitted])
    if hasattr(classifier, "decision_function"):
        margins = classifier.decision_function(unseen)
        return Predictions(split.unseen, margins > 0, margins)
    chances = classifier.predict_proba(unseen)
    return Predictions(split.unseen, chances[:, 1] > chances[:, 0], chances[:, 1])


def signature_predictions(crops: Crops, split: Split, seed: int) -> Predictions:
    """Fit and test a new forest on the signatures: the shipped screen was fitted on crops of any fold."""
    forest = RandomForestClassifier(random_state=seed)
    return fit_and_predict(forest, crops.signatures[split.fitted], crops.signatures[split.unseen], crops.cracked, split)


def figures(folds: Sequence[Predictions], cracked: Array) -> Figures | None:
    """Average metrics over the folds that hold both labels, if any do. Precision is 0 where nothing is flagged."""
    rows = []
    for crops, flagged, scores in folds:
        if 0 < (truth := cracked[crops]).sum() < len(truth):
            three = precision_recall_fscore_support(truth, flagged, average="binary", zero_division=0)[:3]
            rows.append((np.mean(truth == flagged), *three, roc_auc_score(truth, scores)))
    return Figures._make(map(float, (*np.mean(rows, axis=0), np.std(rows, axis=0)[0]))) if rows else None
