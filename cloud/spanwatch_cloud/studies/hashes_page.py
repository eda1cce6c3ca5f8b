"""The hash study's tables and figures, beside the paper's."""

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from spanwatch_cloud.studies import charts, published
from spanwatch_cloud.studies.hashes import FORMS, HashStudy, in_form
from spanwatch_cloud.studies.page import Cell, Page, Section, Table
from spanwatch_cloud.studies.provenance import crops_section, signature_figures, splits_table
from spanwatch_cloud.studies.validation import Figures, figures
from spanwatch_shared.signatures.hashes import HASH_NAMES


def hashes_page(study: HashStudy) -> Page:
    compared = _classifiers(study)
    sections = [crops_section(study.plan, study.crops), compared, _selection(study), _held_out(study), _pairs(study)]
    title, splits = "Ten perceptual hashes and 17 classifiers", splits_table(study.crops, study.folds)
    return Page("hashes", title, published.HASH_PAPER, sections, compared.tables[0], splits, study.crops.errors)


def _classifiers(study: HashStudy) -> Section:
    def cells(each: Figures | None) -> list[Cell]:
        return [each.accuracy, each.accuracy_sd, each.auc] if each else [None] * 3

    cracked, names = study.crops.cracked, list(published.HASH_ACCURACY)
    ours = {form: [figures(study.compared[form, name], cracked) for name in names] for form in FORMS}
    signature = signature_figures(study.crops, study.signature)
    rows: list[list[Cell]] = [
        [name, published.HASH_ACCURACY[name], *cells(floats), *cells(bits)]
        for name, floats, bits in zip(names, ours["floats"], ours["bits"], strict=True)
    ]
    rows += [[f"forest on the {name}", None, *cells(each), *cells(None)] for name, each in signature.items()]
    header = ["classifier", "paper", *(f"{form}{part}" for form in FORMS for part in ("", " SD", " AUC"))]
    chart = charts.accuracies(
        names,
        {form: [each.accuracy if each else None for each in ours[form]] for form in FORMS}
        | {"paper": list(published.HASH_ACCURACY.values())},
        charts.landmarks(signature["signature"], cracked),
    )
    text = (
        f"Mean accuracy, its standard deviation and the mean AUC over {len(study.folds)} folds of the first half, "
        f"{len(study.halves.fitted):,} crops. The paper reads each hash as one float; as bits, the ten are 640 "
        "features. Either is standardised inside each fold. spanwatch's signature is the ten floats and the crack "
        "hash, with a forest fitted in each of the same folds."
    )
    return Section("Classifiers", [text], [Table("classifiers", header, rows)], {"classifiers": chart})


def _selection(study: HashStudy) -> Section:
    steps = enumerate(zip(*study.selection.values(), strict=True), 1)
    rows: list[list[Cell]] = [[number, *floats, *bits] for number, (floats, bits) in steps]
    header = ["hashes", *(f"{form}: {part}" for form in FORMS for part in ("adds", "out of bag", "held out"))]
    kept = {form: 1 + int(np.argmax([step.out_of_bag for step in study.selection[form]])) for form in FORMS}
    text = (
        "Each step adds the hash that gives a forest on the first half the best out-of-bag accuracy. The held-out "
        f"half has no say in the choice. The best number of hashes is {kept['floats']} as floats and {kept['bits']} as "
        f"bits; the paper keeps {published.HASHES_KEPT}."
    )
    chart = charts.selection(study.selection)
    return Section("Sequential selection", [text], [Table("selection", header, rows)], {"selection": chart})


def _held_out(study: HashStudy) -> Section:
    cracked = study.crops.cracked
    predictions = dict(study.held_out)
    if study.crops.seen.any():
        predictions["signature, new crops"] = predictions["signature"].among(~study.crops.seen)
    totals: list[list[Cell]] = []
    by_label: list[list[Cell]] = []
    for name, each in predictions.items():
        if not (whole := figures([each], cracked)):
            continue
        truth, as_published = cracked[each.crops], name == "floats"
        paper = (published.HELD_OUT_ACCURACY, published.FOREST_AUC) if as_published else (None, None)
        counts = confusion_matrix(truth, each.flagged).ravel().tolist()
        totals.append([name, whole.accuracy, paper[0], whole.auc, paper[1], *counts])
        scores = np.transpose(precision_recall_fscore_support(truth, each.flagged, zero_division=0)).tolist()
        for (label, theirs), (*ours, number) in zip(published.HELD_OUT.items(), scores, strict=True):
            beside = zip(ours, theirs if as_published else [None] * 3, strict=True)
            by_label.append([name, label, int(number), *(value for pair in beside for value in pair)])
    outcomes = ["true negatives", "false positives", "false negatives", "true positives"]
    measures = [f"{whose}{name}" for name in ("precision", "recall", "F1") for whose in ("", "paper's ")]
    text = (
        f"A forest is fitted on {len(study.final.fitted):,} crops, 70% of the first half, and tested on the "
        f"{len(study.final.unseen):,} of the second. The paper's AUC is from its cross-validation."
    )
    return Section(
        "The forest on the held-out half",
        [text],
        [
            Table("held-out", ["features", "accuracy", "paper's accuracy", "AUC", "paper's AUC", *outcomes], totals),
            Table("held-out-by-label", ["features", "label", "crops", *measures], by_label),
        ],
        {"confusion": charts.confusions(study.held_out, cracked), "roc": charts.roc(study.held_out, cracked)},
    )


def _pairs(study: HashStudy) -> Section:
    first = study.halves.fitted
    chart = charts.pairs(in_form(study.crops.features[first], "floats"), HASH_NAMES, study.crops.cracked[first])
    text = (
        f"Up to {charts.MOST_DOTS:,} crops of the first half, with each hash as a float from 0 to 1. The paper found "
        "no pair that parts the labels."
    )
    return Section("Each pair of hashes", [text], figures={"pairs": chart})
