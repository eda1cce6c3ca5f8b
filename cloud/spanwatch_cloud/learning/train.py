"""Fit the screen, the verifier and their calibration from labelled photos."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from tqdm import tqdm

from spanwatch_cloud.detection.context import screen_features
from spanwatch_cloud.detection.model import Calibration, Card, ModelFiles, chance, log_odds, opinions
from spanwatch_cloud.detection.verifier_input import verifier_features
from spanwatch_cloud.learning.estimators import fit_screen, fit_verifier
from spanwatch_cloud.learning.export import export_screen, export_verifier
from spanwatch_cloud.learning.labelled import UNLABELLED, LabelledPhoto
from spanwatch_cloud.learning.patches import patches
from spanwatch_cloud.learning.tile_set import split_tiles
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.signatures.crack_hash import CrackHasher
from spanwatch_shared.signatures.evidence import decode_evidence, encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import grid_of

log = logging.getLogger(__name__)

SUSPECT_AT = 0.35  # lower costs bytes, and the verifier hardly ever lifts such a tile to a crack
FOLDS = 5
PATCHES = "patches with drawings"
_FEWEST_TILES = 10  # of each label
_FALSE_ALARMS = 0.006  # the share of uncracked tiles that the default decision flags in validation


@dataclass(frozen=True)
class Examples:
    """One row for each labelled tile."""

    features: Array
    cracked: Array
    photo: Array
    collection: Array
    evidence: list[bytes]


def fit_crack_hash(photos: Iterable[LabelledPhoto], samples: int, checkpoint: Path) -> CrackHasher:
    if not find_spec("torch"):
        raise SpanwatchError("--crack-hash needs PyTorch, from the train extra: pip install '.[train]' in the source")
    from spanwatch_cloud.learning.network.fit import fit_network

    return CrackHasher(fit_network(*split_tiles(photos), samples, checkpoint))


def fit_model(photos: Iterable[LabelledPhoto], hasher: CrackHasher) -> ModelFiles:
    return fit(gather(photos, hasher), hasher)


def gather(photos: Iterable[LabelledPhoto], hasher: CrackHasher) -> Examples:
    """Photos that the crack hash was fitted on are left out, or the models would trust it too much."""
    unseen: list[Examples] = []
    seen: list[Examples] = []
    for index, each in enumerate(photos):
        if not hasher.has_seen(each.photo.sha256):
            unseen += _examples(index, each, hasher)
        elif not _enough(unseen):
            seen += _examples(index, each, hasher)
    if not _enough(unseen):
        if not _enough(unseen := unseen + seen):
            raise SpanwatchError(f"too few labels: at least {_FEWEST_TILES} tiles must be cracked, and as many not")
        log.warning("the crack hash was fitted on these photos, so the model's scores will be too confident")
    return Examples(
        np.vstack([each.features for each in unseen]),
        np.hstack([each.cracked for each in unseen]),
        np.hstack([each.photo for each in unseen]),
        np.hstack([each.collection for each in unseen]),
        [jpeg for each in unseen for jpeg in each.evidence],
    )


def fit(examples: Examples, hasher: CrackHasher) -> ModelFiles:
    """Each stage is calibrated, and the next one fitted, on scores from folds that did not hold the photo."""
    features, cracked, photo = examples.features, examples.cracked, examples.photo
    votes = out_of_fold("screen", features, cracked, photo, lambda x, y, new: fit_screen(x, y).predict_proba(new)[:, 1])
    screen_weight, screen_offset = _calibrate(log_odds(votes)[:, None], cracked)
    scores = chance(screen_weight * log_odds(votes) + screen_offset)

    chosen = _for_verifier(scores, cracked)
    rows = np.stack(
        [
            verifier_features(decode_evidence(examples.evidence[index]), features[index], hasher)
            for index in tqdm(chosen, "evidence", unit="tile", mininterval=1)
        ]
    )
    margins = out_of_fold(
        "verifier", rows, cracked[chosen], photo[chosen], lambda x, y, new: fit_verifier(x, y).decision_function(new)
    )
    heard = opinions(scores[chosen], margins, rows)
    first, second, third, offset = _calibrate(heard, cracked[chosen])
    verified = chance(heard @ [first, second, third] + offset)
    scores[chosen] = np.where(scores[chosen] >= SUSPECT_AT, verified, scores[chosen])

    calibration = Calibration(
        (screen_weight, screen_offset), (first, second, third, offset), SUSPECT_AT, _decision(scores, examples)
    )
    card = Card(1, hasher.recipe, calibration, dict(Counter(examples.collection.tolist())))
    return ModelFiles(
        hasher.network,
        export_screen(fit_screen(features, cracked), features),
        export_verifier(fit_verifier(rows, cracked[chosen]), rows[:1000]),
        msgspec.json.format(msgspec.json.encode(card)) + b"\n",
    )


def out_of_fold(
    task: str, rows: Array, cracked: Array, photo: Array, predict: Callable[[Array, Array, Array], Array]
) -> Array:
    """`predict(rows, labels, other rows)` for each fold. Folds are whole photos, if there are enough of them."""
    by_photo = all(len(set(photo[cracked == label])) >= FOLDS for label in (False, True))
    groups = photo if by_photo else np.arange(len(photo))
    result = np.empty(len(cracked))
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0).split(rows, cracked, groups)
    for fitted, held_out in tqdm(folds, task, FOLDS, unit="fold"):
        if len(held_out):
            result[held_out] = predict(rows[fitted], cracked[fitted], rows[held_out])
    return result


def _examples(index: int, labelled: LabelledPhoto, hasher: CrackHasher) -> list[Examples]:
    """The photo's own, then those of its patches."""

    def of(gray: Gray, labels: Array, collection: str) -> Examples:
        grid, tiles = grid_of(gray), np.flatnonzero(labels != UNLABELLED)
        return Examples(
            screen_features(sign(gray, hasher), grid)[tiles],
            labels[tiles] == 1,
            np.full(len(tiles), index),
            np.full(len(tiles), collection),
            [encode_evidence(gray, grid.boxes[tile]) for tile in tiles],
        )

    own = of(labelled.photo.gray, labelled.labels, labelled.collection)
    return [own, *(of(gray, labels, PATCHES) for gray, labels in patches(labelled))]


def _enough(examples: list[Examples]) -> bool:
    real = (each.cracked[each.collection != PATCHES] for each in examples)
    return any(counts.min() >= _FEWEST_TILES for counts in accumulate(np.bincount(one, minlength=2) for one in real))


def _for_verifier(scores: Array, cracked: Array) -> Array:
    """The suspects and near-suspects, topped up with the highest of each label where those are few."""
    chosen = scores >= SUSPECT_AT / 2
    for label in (False, True):
        same = np.flatnonzero(cracked == label)
        chosen[same[np.argsort(-scores[same])[:100]]] = True
    return np.flatnonzero(chosen)


def _calibrate(inputs: Array, cracked: Array) -> list[float]:
    logistic = LogisticRegression().fit(inputs, cracked)
    return [round(float(value), 5) for value in (*logistic.coef_[0], logistic.intercept_[0])]


def _decision(scores: Array, examples: Examples) -> float:
    """The lowest threshold, from even odds up, at which no collection has too many false alarms."""
    thresholds = [
        np.quantile(sound, 1 - _FALSE_ALARMS)
        for collection in set(examples.collection)
        if len(sound := scores[(examples.collection == collection) & ~examples.cracked]) >= 500
    ]
    return round(float(np.clip(max(thresholds, default=0), 0.5, 0.9)), 3)
