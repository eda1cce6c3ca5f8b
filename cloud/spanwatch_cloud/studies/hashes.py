"""The experiments of Frias and Hidalgo (2021). One half of the crops compares and selects; the other only tests."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

from spanwatch_cloud.studies.classifiers import classifiers
from spanwatch_cloud.studies.crops import Crops, Plan, read_crops, resized
from spanwatch_cloud.studies.validation import Predictions, Split, fit_and_predict, folds_of, signature_predictions
from spanwatch_cloud.training.labelled import OnError
from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.parallel import cores
from spanwatch_shared.signatures.hashes import HASH_NAMES, hashes_as_floats, perceptual_hashes, thumbnail
from spanwatch_shared.signatures.tiles import TILE_PX

MAX_CROPS = 50_000
FORMS = ("floats", "bits")
_FITTED_SHARE = 0.7  # of the first half, for the forest that is tested on the second
_MAX_PROCESSES = 8


class Step(NamedTuple):
    """The hash that selection added, and the accuracy of a forest on it and those before it."""

    name: str
    out_of_bag: float
    held_out: float


@dataclass(frozen=True)
class HashStudy:
    plan: Plan
    crops: Crops
    halves: Split
    folds: list[Split]
    compared: dict[tuple[str, str], list[Predictions]]
    """By form and classifier. Empty where the classifier could not be fitted."""
    signature: list[Predictions]
    selection: dict[str, list[Step]]
    final: Split
    held_out: dict[str, Predictions]
    """The forest's, for each form and for the signature."""


def describe(gray: Gray) -> Bytes:
    """Give the ten hashes of a whole crop. It is stretched to a tile, where a signature would mirror it."""
    return np.asarray(perceptual_hashes([thumbnail(resized(gray, TILE_PX, TILE_PX))])[0])


def in_form(hashes: Bytes, form: str) -> Array:
    """Give hashes as (crops, 10) floats or (crops, 640) bits."""
    return hashes_as_floats(hashes) if form == "floats" else np.unpackbits(hashes, axis=1)


def study_hashes(plan: Plan, on_error: OnError) -> HashStudy:
    crops = read_crops(plan, describe, 2 * plan.folds, MAX_CROPS, on_error)
    cracked, seed = crops.cracked, plan.seed
    halves = Split(*train_test_split(np.arange(len(cracked)), test_size=0.5, stratify=cracked, random_state=seed))
    folds = folds_of(halves.fitted, cracked, plan.folds, seed)
    some, _ = train_test_split(
        halves.fitted, train_size=_FITTED_SHARE, stratify=cracked[halves.fitted], random_state=seed
    )
    final = Split(some, halves.unseen)
    # Processes, since liblinear's random numbers and the filters of warnings are shared between threads.
    with Parallel(min(cores(), _MAX_PROCESSES), return_as="generator", batch_size=1) as parallel:
        compared = compare(parallel, crops, folds, seed, on_error)
        selection = {form: list(select(parallel, crops.features, form, cracked, halves, seed)) for form in FORMS}
    *signature, held_out = [signature_predictions(crops, split, seed) for split in tqdm([*folds, final], "signature")]
    forests = {form: classify("random forest", crops.features, form, cracked, final, seed) for form in FORMS}
    return HashStudy(
        plan, crops, halves, folds, compared, signature, selection, final, forests | {"signature": held_out}
    )


def classify(name: str, hashes: Bytes, form: str, cracked: Array, split: Split, seed: int) -> Predictions:
    fitted, unseen = (in_form(hashes[part], form).astype(float) for part in split)
    scaler = StandardScaler().fit(fitted)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the default number of rounds is part of the method
        return fit_and_predict(
            classifiers(seed)[name], scaler.transform(fitted), scaler.transform(unseen), cracked, split
        )


def select(parallel: Parallel, hashes: Bytes, form: str, cracked: Array, halves: Split, seed: int) -> Iterator[Step]:
    """Select whole hashes, forwards. Out-of-bag accuracy chooses, at one forest a try instead of one a fold."""
    chosen: list[int] = []
    left = list(range(len(HASH_NAMES)))
    with tqdm(desc=f"selection, {form}", total=len(left) * (len(left) + 1) // 2, unit="fit", mininterval=1) as bar:
        while left:
            steps = list(
                parallel(delayed(try_hashes)([*chosen, each], hashes, form, cracked, halves, seed) for each in left)
            )
            best = max(steps, key=lambda step: step.out_of_bag)
            chosen.append(left.pop(steps.index(best)))
            bar.update(len(steps))
            yield best


def try_hashes(chosen: list[int], hashes: Bytes, form: str, cracked: Array, halves: Split, seed: int) -> Step:
    some = hashes.reshape(len(hashes), len(HASH_NAMES), -1)[:, chosen].reshape(len(hashes), -1)
    fitted, unseen = (in_form(some[part], form) for part in halves)
    forest = RandomForestClassifier(oob_score=True, random_state=seed).fit(fitted, cracked[halves.fitted])
    return Step(HASH_NAMES[chosen[-1]], float(forest.oob_score_), float(forest.score(unseen, cracked[halves.unseen])))


def compare(
    parallel: Parallel, crops: Crops, folds: list[Split], seed: int, on_error: OnError
) -> dict[tuple[str, str], list[Predictions]]:
    fits = [(form, name, split) for split in folds for form in FORMS for name in classifiers(seed)]
    results = parallel(
        delayed(_attempt)(name, crops.features, form, crops.cracked, split, seed) for form, name, split in fits
    )
    compared: dict[tuple[str, str], list[Predictions]] = defaultdict(list)
    failed = {}
    for result, (form, name, _) in zip(
        tqdm(results, "classifiers", len(fits), unit="fit", mininterval=1), fits, strict=True
    ):
        if isinstance(result, str):
            failed[form, name] = result
        else:
            compared[form, name].append(result)
    for (form, name), cause in failed.items():
        on_error(f"{name} cannot be fitted on these crops' {form}, which may be too much alike ({cause})")
        compared[form, name] = []
    return dict(compared)


def _attempt(name: str, hashes: Bytes, form: str, cracked: Array, split: Split, seed: int) -> Predictions | str:
    """Or why it failed, as a few do when all crops of one label have the same hashes."""
    try:
        with np.errstate(all="ignore"):
            predictions = classify(name, hashes, form, cracked, split, seed)
    except (ValueError, IndexError) as error:
        return str(error).partition(". ")[0]
    return predictions if np.isfinite(predictions.scores).all() else "its scores are not numbers"
