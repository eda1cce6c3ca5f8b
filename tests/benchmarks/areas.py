"""The model card's figures for spalls, exposed bars and leakage. Intervals are 90%, resampling by picture.

python -m tests.benchmarks.areas DATA [--parts folds false teaching cost]
"""

import argparse
import time
from collections import Counter
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from spanwatch_cloud.retraining.area_candidates import FEWEST_PHOTOS
from spanwatch_cloud.training.area_heads import refit_head
from spanwatch_cloud.training.area_samples import base_of, fit_heads, read_area_samples
from spanwatch_cloud.vision.areas.features import colour_overview, describe
from spanwatch_cloud.vision.areas.heads import shipped_heads
from spanwatch_cloud.vision.areas.outlines import filled, find_areas
from spanwatch_cloud.vision.defects import EXPOSED_BAR, LEAKAGE, SHIPPED_AREAS, SPALL
from spanwatch_cloud.vision.model import shipped_model
from spanwatch_cloud.vision.scan import scan
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.evidence import encode_overview, encode_overview_chroma
from spanwatch_shared.signatures.tiles import Grid, grid_of

FOLDS, FOUND_FROM, TAUGHT = 4, 0.3, 30


@cache
def samples(data):
    return list(read_area_samples(data))


def compare(sample, heads, defect):
    """The cells that both the outlines and the mask cover, that either does, and that the mask does."""
    size = [*sample.covered.shape[1::-1]]
    grid = Grid(*(8 * side for side in size))
    found = find_areas(sample.picture, heads, grid, np.zeros(len(grid), bool))
    said = filled([each.outline for each in found if each.defect == defect], (grid.width, grid.height), size)
    true = sample.covered[..., SHIPPED_AREAS.index(defect)]
    return np.minimum(said, true).sum(), np.maximum(said, true).sum(), true.sum()


def iou(rows):
    return rows[:, 0].sum() / rows[:, 1].sum()


def found(rows):
    return (rows[:, 0] > FOUND_FROM * rows[:, 2])[rows[:, 2] > 0].mean()


def show(title, rows):
    rows = np.array(rows)
    draws, said = np.random.default_rng(0).integers(len(rows), size=(1000, len(rows))), []
    for figure in (iou, found):
        low, high = np.quantile([figure(rows[draw]) for draw in draws], [0.05, 0.95])
        said.append(f"{figure.__name__} {figure(rows):.2f} ({low:.2f} to {high:.2f})")
    print(f"{title}, {len(rows)} pictures, {(rows[:, 2] > 0).sum()} with it: {', '.join(said)}", flush=True)


def folds(data):
    sources = np.random.default_rng(1).permutation(sorted({each.source for each in samples(data)}))
    fold_of, tried = {source: index % FOLDS for index, source in enumerate(sources)}, []
    for fold in range(FOLDS):
        heads = fit_heads([each for each in samples(data) if fold_of[each.source] != fold])
        tried += [(each, heads) for each in samples(data) if fold_of[each.source] == fold and not each.altered]
    for collection, defect in (("mdmcs", SPALL), ("mdmcs", EXPOSED_BAR), ("tunnel", LEAKAGE), ("tunnel", SPALL)):
        rows = [compare(each, heads, defect) for each, heads in tried if each.collection == collection]
        show(f"{collection}, {defect}", rows)


def false(data):
    """Look at the photos that are named: a few have real spalls."""
    for folder in ("bridges/photos", "sdnet/test", "scenes/test"):
        paths, having = find_photos([data / folder]), Counter()
        for path in paths:
            photo = read_photo(path)
            having.update(
                kinds := {each.defect for each in scan(photo.gray, shipped_model(), chroma=photo.chroma).areas}
            )
            if SPALL in kinds:
                print(f"  a spall in {path.name}")
        print(f"{folder}, of {len(paths)} photos: {dict(having)}", flush=True)


def teaching(data):
    """As in `retrain`, a quarter of the outlined pictures only tests, and so teaches nothing."""
    others = [each for each in samples(data) if each.collection != "tunnel"]
    tunnels = [each for each in samples(data) if each.collection == "tunnel" and not each.altered]
    heads, base, ious = fit_heads(others), base_of(others), {SPALL: [], LEAKAGE: []}
    for seed in range(5):
        order = list(np.random.default_rng(seed).permutation(sorted({each.source for each in tunnels})))
        outlined = sorted(tunnels, key=lambda each: order.index(each.source))[:TAUGHT]
        rest = [each for each in tunnels if each.source not in {each.source for each in outlined}]
        for defect, pairs in ious.items():
            site = [each.outlined(defect) for each in outlined[: max(FEWEST_PHOTOS, 3 * TAUGHT // 4)]]
            taught = heads | {defect: refit_head(heads[defect], base.of(defect, 0), site, seed)}
            pairs.append([iou(np.array([compare(each, some, defect) for each in rest])) for some in (heads, taught)])
    for defect, pairs in ious.items():
        (before, after), gains = np.mean(pairs, axis=0), np.diff(pairs)
        print(f"tunnels, {defect}: IoU {before:.2f} to {after:.2f}; gains {gains.min():.2f} to {gains.max():.2f}")


def cost(data):
    photo = read_photo(find_photos([data / "sdnet/test"])[0])
    overview, chroma, grid = encode_overview(photo.gray), encode_overview_chroma(photo.chroma), grid_of(photo.gray)

    def decoding():
        cv2.imdecode(np.frombuffer(photo.content, np.uint8), cv2.IMREAD_GRAYSCALE)

    def finding():
        find_areas(describe(colour_overview(overview, chroma)), shipped_heads(), grid, np.zeros(len(grid), bool))

    def timed(work):
        began = time.process_time()
        work()
        return 1000 * (time.process_time() - began)

    decode_ms, areas_ms = np.median([[timed(decoding), timed(finding)] for _ in range(21)], axis=0)
    print(f"gray decode {decode_ms:.0f} ms, areas {areas_ms:.0f} ms: {areas_ms / decode_ms:.2f} times")


def main():
    parts = {part.__name__: part for part in (folds, false, teaching, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
