"""How much of a crop's features kernel PCA keeps: as an error, and as examples to look at."""

from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from spanwatch_cloud.studies.kernels import Reduction, blends, squared_errors
from spanwatch_cloud.studies.validation import Split
from spanwatch_shared.arrays import Array

RIDGES = (1.0, 1e-6, 1e-12)  # scikit-learn's default, then ever closer to passing through every fitted crop
EXAMPLE_RIDGE = 1e-6  # with the default, every crop comes back as the mean
_EXAMPLE_COMPONENTS = (10, 30, 100)


class Errors(NamedTuple):
    """Root mean squares over crops and columns, in standard deviations: the mean crop would score 1."""

    fitted: float
    unseen: float


def errors(dots: Array, columns: int, reduction: Reduction, split: Split) -> dict[float, Errors]:
    """Measure the reconstruction's errors for each ridge."""
    every, found = np.arange(len(dots)), {}
    for ridge in RIDGES:
        weights = blends(reduction.components, split.fitted, every, reduction.gamma, ridge)
        squares = squared_errors(dots, weights, split.fitted, every) / columns
        found[ridge] = Errors(*(float(np.sqrt(squares[part].mean())) for part in split))
    return found


def examples(features: Array, reduction: Reduction, fitted: Array, shown: Array) -> dict[int, Array]:
    """Reconstruct (shown, columns) features, in their own units, from a few numbers of components."""
    counts = sorted({min(count, reduction.components.shape[1]) for count in _EXAMPLE_COMPONENTS})
    weights = np.vstack(
        [blends(reduction.components[:, :count], fitted, shown, reduction.gamma, EXAMPLE_RIDGE) for count in counts]
    )
    bands = []
    for band in np.array_split(features, 10, axis=1):  # to hold a tenth as floats at a time
        scaler = StandardScaler()
        blended = weights @ scaler.fit_transform(band[fitted].astype(float))
        bands.append(scaler.inverse_transform(blended))
    return dict(zip(counts, np.split(np.hstack(bands), len(counts)), strict=True))
