"""The fusion study's tables and figures, beside the paper's."""

import numpy as np
from tqdm import tqdm

from spanwatch_cloud.studies import charts, published
from spanwatch_cloud.studies.fusion import (
    CLASSIFIERS,
    COMPONENTS,
    CROP_PX,
    GAMMA,
    REDUCED,
    SCHEMES,
    FusionStudy,
    joined,
)
from spanwatch_cloud.studies.page import Cell, Page, Section, Table
from spanwatch_cloud.studies.plates import plate
from spanwatch_cloud.studies.provenance import LABELS, crops_section, signature_figures, splits_table
from spanwatch_cloud.studies.reconstruction import EXAMPLE_RIDGE
from spanwatch_cloud.studies.validation import Figures, figures
from spanwatch_shared.arrays import Array

_NEIGHBOURS = 15  # UMAP's default


def fusion_page(study: FusionStudy, with_maps: bool) -> Page:
    compared = _schemes(study)
    sections = [crops_section(study.plan, study.crops), compared, _features(study), _reconstruction(study)]
    sections += [_maps(study)] if with_maps else []
    title, splits = "HOG, ULBP and kernel PCA", splits_table(study.crops, study.folds)
    return Page("fusion", title, published.FUSION_PAPER, sections, compared.tables[0], splits, study.crops.errors)


def _schemes(study: FusionStudy) -> Section:
    def row(scheme: str, name: str, columns: int, each: Figures | None) -> list[Cell]:
        *four, auc, deviation = each or [None] * len(Figures._fields)
        beside = zip(four, published.FUSION_FIGURES.get((scheme, name), [None] * 4), strict=True)
        return [scheme, name, columns, *(value for pair in beside for value in pair), auc, deviation]

    crops = study.crops
    ours = {
        (scheme, name): figures(study.compared[scheme, name], crops.cracked)
        for scheme in SCHEMES
        for name in CLASSIFIERS
    }
    signature = signature_figures(crops, study.signature)
    rows = [row(scheme, name, study.columns[scheme], each) for (scheme, name), each in ours.items()]
    rows += [row(name, "random forest", crops.signatures.shape[1], each) for name, each in signature.items()]
    measures = [f"{whose}{name}" for name in ("accuracy", "precision", "recall", "F1") for whose in ("", "paper's ")]
    chart = charts.accuracies(
        [": ".join(key) for key in ours],
        {
            "these crops": [each.accuracy if each else None for each in ours.values()],
            "paper": [published.FUSION_FIGURES.get(key, [None])[0] for key in ours],
        },
        charts.landmarks(signature["signature"], crops.cracked),
    )
    paragraphs = [
        f"Means over {len(study.folds)} folds, with cracked as the positive label; precision is 0 where nothing is "
        "flagged. To be reduced, a feature is standardised and goes through kernel PCA, both fitted inside the fold. "
        "Fused is the two reduced features side by side. spanwatch's signature is the ten hashes and the crack hash, "
        "with a forest fitted in each of the same folds.",
        f"The paper's gamma of {GAMMA} is one over the size of HOG, which is scikit-learn's default. The rows with "
        f"“own gamma” give ULBP that default too: 1/{CROP_PX**2:,}.",
    ]
    if len(study.folds[0].fitted) < 10 * COMPONENTS:
        paragraphs.append(
            "With so few crops, the components describe the fitted ones far better than any other, so the reduced and "
            "fused rows can be poor. Compare them with the paper only in a larger run."
        )
    table = Table("schemes", ["scheme", "classifier", "features", *measures, "AUC", "accuracy SD"], rows)
    return Section("Schemes and classifiers", paragraphs, [table], {"schemes": chart})


def _features(study: FusionStudy) -> Section:
    cracked, records = study.crops.cracked, study.crops.features
    rng = np.random.default_rng(study.plan.seed)
    shown = np.hstack([rng.choice(np.flatnonzero(cracked == label), n, replace=False) for label, n in ((1, 3), (0, 2))])
    rows = {kind: (kind, list(records[kind][shown])) for kind in ("gray", "HOG", "ULBP")}
    text = (
        f"Five crops at {CROP_PX} px, after the median filter. HOG is drawn as strokes along the edges in each cell, "
        "and ULBP as each pixel's pattern, from 0 in black to 9 in white."
    )
    return Section("Features", [text], figures={"features": plate([LABELS[each] for each in cracked[shown]], rows)})


def _reconstruction(study: FusionStudy) -> Section:
    inversion, records = study.inversion, study.crops.features
    errors: list[list[Cell]] = [
        [name, f"{ridge:g}", *each, published.RECONSTRUCTION_ERROR[name]]
        for name, by_ridge in inversion.errors.items()
        for ridge, each in by_ridge.items()
    ]
    kernels: list[list[Cell]] = [
        [name, each.gamma, each.components.shape[1], each.typical_kernel] for name, each in inversion.reductions.items()
    ]
    rows = {
        f"{kind}, {side}": (kind, [records[kind][crop], *(rebuilt[index] for rebuilt in by_count.values())])
        for kind, by_count in inversion.examples.items()
        for index, (side, crop) in enumerate(zip(("fitted", "unseen"), inversion.shown, strict=True))
    }
    columns = ["original", *(f"{count} components" for count in inversion.examples["gray"])]
    paragraphs = [
        "In the first fold. The error is the root mean square over all standardised values, so the mean crop would "
        "score 1. The way back from the components is a ridge regression: with a small enough ridge it learns the "
        "fitted crops by heart, and only the unseen ones tell what the components keep. scikit-learn's ridge is 1; "
        f"the pictures use {EXAMPLE_RIDGE:g}, and gray values have their own gamma.",
        "The median kernel is between an unseen crop and a fitted one. Where it is near zero, a crop resembles only "
        "itself, and most unseen crops get the same components.",
    ]
    tables = [
        Table(
            "reconstruction", ["feature", "ridge", "error, fitted", "error, unseen", "paper's error"], errors, "#.3g"
        ),
        Table("kernels", ["feature", "gamma", "components", "median kernel"], kernels, ".3g"),
    ]
    return Section("Reconstruction", paragraphs, tables, {"reconstructions": plate(columns, rows)})


def _maps(study: FusionStudy) -> Section:
    fitted, reductions = study.folds[0].fitted, study.inversion.reductions
    schemes = tqdm(REDUCED, "UMAP", unit="map")
    places = {scheme: _flattened(joined(reductions, scheme)[fitted], study.plan.seed) for scheme in schemes}
    text = "The components of the first fold's fitted crops, laid out in a plane. UMAP is not told the labels."
    return Section("UMAP maps", [text], figures={"umap": charts.maps(places, study.crops.cracked[fitted])})


def _flattened(components: Array, seed: int) -> Array:
    from umap import UMAP  # its first import compiles for most of a minute

    neighbours = min(_NEIGHBOURS, len(components) - 1)
    umap = UMAP(n_neighbors=neighbours, random_state=seed, n_jobs=1, compatibility_layout=True)
    return np.asarray(umap.fit_transform(components))
