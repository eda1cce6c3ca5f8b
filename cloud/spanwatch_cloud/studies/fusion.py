"""The experiments of Zoubir et al. (2022): HOG and ULBP, raw, reduced by kernel PCA, and joined."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from joblib import Parallel, delayed
from sklearn.svm import SVC
from tqdm import tqdm

from spanwatch_cloud.studies import reconstruction
from spanwatch_cloud.studies.classifiers import classifiers
from spanwatch_cloud.studies.crops import Crops, Plan, read_crops, resized
from spanwatch_cloud.studies.kernels import Reduction, products, rbf, reduce, svm_gamma
from spanwatch_cloud.studies.validation import Predictions, Split, fit_and_predict, folds_of, signature_predictions
from spanwatch_cloud.training.labelled import OnError
from spanwatch_cloud.vision.texture import ORIENTATIONS, hog, ulbp_map
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.parallel import cores

MAX_CROPS = 8000  # to stay within 8 GB
CROP_PX, CELL_PX = 200, 16
GAMMA, COMPONENTS = 0.00023, 100
# The paper's gamma is one over the size of HOG, which is scikit-learn's default. This is the default for ULBP.
OWN_GAMMA = 1 / CROP_PX**2
CLASSIFIERS = ("SVM", "random forest", "decision tree")
DESCRIPTORS = ("HOG", "ULBP")
REDUCED = {
    "HOG, reduced": ("HOG",),
    "ULBP, reduced": ("ULBP",),
    "fused": ("HOG", "ULBP"),
    "ULBP, reduced, own gamma": ("ULBP, own gamma",),
    "fused, own gamma": ("HOG", "ULBP, own gamma"),
}
SCHEMES = (*DESCRIPTORS, *REDUCED)

_MAX_THREADS = 2  # each holds its own copy of a fold's 40,000 columns as floats
_HOG_SIZE = (CROP_PX // CELL_PX - 1) ** 2 * 4 * ORIENTATIONS
_RECORD = np.dtype([("HOG", np.float32, _HOG_SIZE), ("ULBP", np.uint8, CROP_PX**2), ("gray", np.uint8, CROP_PX**2)])


class Inversion(NamedTuple):
    """Kernel PCA and its inverse, in the first fold."""

    reductions: dict[str, Reduction]
    errors: dict[str, dict[float, reconstruction.Errors]]
    shown: Array
    """A cracked crop that was fitted, and one that was not."""
    examples: dict[str, dict[int, Array]]


@dataclass(frozen=True)
class FusionStudy:
    plan: Plan
    crops: Crops
    folds: list[Split]
    compared: dict[tuple[str, str], list[Predictions]]
    """By scheme and classifier."""
    columns: dict[str, int]
    signature: list[Predictions]
    inversion: Inversion


def describe(gray: Gray) -> Array:
    """Filter a crop, and give a record of its `HOG`, `ULBP` and `gray` values."""
    filtered = cv2.medianBlur(resized(gray, CROP_PX, CROP_PX), 3)
    return np.array((hog(filtered, CELL_PX), ulbp_map(filtered, on_circle=True).ravel(), filtered.ravel()), _RECORD)


def study_fusion(plan: Plan, on_error: OnError) -> FusionStudy:
    crops = read_crops(plan, describe, plan.folds, MAX_CROPS, on_error)
    folds = folds_of(np.arange(len(crops.cracked)), crops.cracked, plan.folds, plan.seed)
    reductions = [reduce_fold(crops.features, split) for split in tqdm(folds, "kernel PCA", unit="fold")]
    compared = _compare(crops, folds, reductions, plan.seed)
    columns = {name: crops.features[name].shape[1] for name in DESCRIPTORS}
    columns |= {scheme: joined(reductions[0], scheme).shape[1] for scheme in REDUCED}
    signature = [signature_predictions(crops, split, plan.seed) for split in tqdm(folds, "signature", unit="fold")]
    return FusionStudy(plan, crops, folds, compared, columns, signature, invert(crops, folds[0], reductions[0]))


def reduce_fold(records: Array, split: Split) -> dict[str, Reduction]:
    reductions = {"HOG": reduce(products(records["HOG"], split.fitted), split, GAMMA, COMPONENTS)}
    dots = products(records["ULBP"], split.fitted)
    for name, gamma in (("ULBP", GAMMA), ("ULBP, own gamma", OWN_GAMMA)):
        reductions[name] = reduce(dots, split, gamma, COMPONENTS)
    return reductions


def joined(reductions: dict[str, Reduction], scheme: str) -> Array:
    return np.hstack([reductions[name].components for name in REDUCED[scheme]])


def invert(crops: Crops, split: Split, reductions: dict[str, Reduction]) -> Inversion:
    """Reconstruct features from their components, and gray values too, since the paper shows a picture."""
    shown = np.array([part[crops.cracked[part]][0] for part in split])
    errors, examples = {}, {}
    for name in tqdm(("gray", *DESCRIPTORS), "reconstruction", unit="feature"):
        features = crops.features[name]
        dots = products(features, split.fitted)
        reduction = reductions.get(name) or reduce(dots, split, OWN_GAMMA, COMPONENTS)
        examples[name] = reconstruction.examples(features, reduction, split.fitted, shown)
        if name in DESCRIPTORS:
            errors[name] = reconstruction.errors(dots, features.shape[1], reduction, split)
    return Inversion(reductions, errors, shown, examples)


def raw_svm(features: Array, dots: Array, cracked: Array, split: Split) -> Predictions:
    """Fit and test the default SVM with its kernel given: by itself, it would walk all columns for each pair."""
    kernels = rbf(dots, split, svm_gamma(features, dots, split.fitted))
    return fit_and_predict(SVC(kernel="precomputed"), *kernels, cracked, split)


def _compare(
    crops: Crops, folds: list[Split], reductions: list[dict[str, Reduction]], seed: int
) -> dict[tuple[str, str], list[Predictions]]:
    dots = {name: products(crops.features[name]) for name in DESCRIPTORS}

    def classify(scheme: str, fold: int, name: str) -> Predictions:
        split, raw = folds[fold], scheme in DESCRIPTORS
        features = crops.features[scheme] if raw else joined(reductions[fold], scheme)
        if raw and name == "SVM":
            return raw_svm(features, dots[scheme], crops.cracked, split)
        fitted = np.asarray(features[split.fitted], np.float32, order="F")  # trees read one column at a time
        return fit_and_predict(classifiers(seed)[name], fitted, features[split.unseen], crops.cracked, split)

    fits = list(product(SCHEMES, range(len(folds)), CLASSIFIERS))
    parallel = Parallel(min(cores(), _MAX_THREADS), backend="threading", return_as="generator")
    results = tqdm(
        parallel(delayed(classify)(*fit) for fit in fits), "classifiers", len(fits), unit="fit", mininterval=1
    )
    compared = defaultdict(list)
    for predictions, (scheme, _, name) in zip(results, fits, strict=True):
        compared[scheme, name].append(predictions)
    return dict(compared)
