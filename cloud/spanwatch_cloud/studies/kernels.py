"""Kernel PCA and its inverse, from the products of all pairs of crops.

The products are one call to BLAS for each band of columns, so 40,000 columns are never held as floats all at once,
and everything after them costs the same whatever the number of columns.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lu_factor, lu_solve
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from spanwatch_cloud.studies.validation import Split
from spanwatch_shared.arrays import Array

_BAND_COLUMNS = 4000


@dataclass(frozen=True)
class Reduction:
    components: Array
    """(crops, components), of fitted and unseen crops alike."""
    gamma: float
    typical_kernel: float
    """The median between an unseen crop and a fitted one. Near zero, each crop resembles only itself."""


def products(features: Array, standardise_on: Array | None = None) -> Array:
    """Compute (crops, crops) dot products; if rows are named, with columns scaled by their mean and deviation."""
    total = np.zeros((len(features),) * 2)
    for start in range(0, features.shape[1], _BAND_COLUMNS):
        band = features[:, start : start + _BAND_COLUMNS].astype(float)
        if standardise_on is not None:
            band = StandardScaler(copy=False).fit(band[standardise_on]).transform(band)
        total += band @ band.T
    return total


def rbf(dots: Array, split: Split, gamma: float) -> tuple[Array, Array]:
    """Compute the RBF kernel of the fitted crops and that of the unseen ones, both with the fitted."""
    squares = dots.diagonal()

    def kernel(rows: Array) -> Array:
        values = dots[np.ix_(rows, split.fitted)]
        values *= 2 * gamma
        values -= gamma * squares[rows, None]
        values -= gamma * squares[split.fitted]
        return np.asarray(np.exp(values, out=values))

    return kernel(split.fitted), kernel(split.unseen)


def svm_gamma(features: Array, dots: Array, fitted: Array) -> float:
    """Compute scikit-learn's default gamma: one over the number of columns times the variance of all values."""
    mean = features.mean(axis=1, dtype=float)[fitted].mean()
    spread = dots.diagonal()[fitted].mean() - features.shape[1] * mean**2
    return float(1 / spread) if spread > 0 else 1.0


def reduce(dots: Array, split: Split, gamma: float, components: int) -> Reduction:
    """Reduce by kernel PCA. With few crops there are fewer components: one less than the fitted crops."""
    fitted, unseen = rbf(dots, split, gamma)
    typical = float(np.median(unseen))
    pca = KernelPCA(min(components, len(fitted) - 1), kernel="precomputed", eigen_solver="dense", copy_X=False)
    reduced = np.empty((len(dots), pca.n_components))
    reduced[split.fitted] = pca.fit_transform(fitted)
    reduced[split.unseen] = pca.transform(unseen)
    return Reduction(reduced, gamma, typical)


def blends(components: Array, fitted: Array, rebuilt: Array, gamma: float, ridge: float) -> Array:
    """Reconstruct each crop as (rebuilt, fitted) weights of the fitted crops' standardised features.

    This is scikit-learn's inverse of kernel PCA: kernel ridge regression from the components.
    """
    kernel = rbf_kernel(components[fitted], gamma=gamma)
    kernel[np.diag_indices_from(kernel)] += ridge
    near = rbf_kernel(components[rebuilt], components[fitted], gamma=gamma)
    # With a tiny ridge, rounding can leave the kernel short of positive definite, which Cholesky needs.
    return np.asarray(lu_solve(lu_factor(kernel.T, overwrite_a=True), near.T, overwrite_b=True).T)


def squared_errors(dots: Array, weights: Array, fitted: Array, rebuilt: Array) -> Array:
    """Give the squared error of each crop's reconstruction, summed over its columns."""
    # Subtracting before multiplying keeps a tiny error from drowning in rounding.
    residual = np.zeros((len(rebuilt), len(dots)))
    residual[:, fitted] = weights
    residual[np.arange(len(rebuilt)), rebuilt] -= 1
    return np.asarray(np.einsum("ij,ij->i", residual @ dots, residual).clip(0))
