"""For docs/papers.md: crops of the SDNET test photos, and the hash study's time for the paper's 40,000 crops.

python -m tests.benchmarks.studies tiles DATA OUT
python -m tests.benchmarks.studies time DATA
"""

import argparse
import csv
import resource
import tempfile
import time
from itertools import groupby, product
from pathlib import Path

import cv2
import numpy as np

from spanwatch_cloud.studies import hashes
from spanwatch_cloud.studies.classifiers import classifiers
from spanwatch_cloud.studies.crops import Plan, read_crops
from spanwatch_cloud.studies.validation import Split, fit_and_predict, folds_of
from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.tiles import Box

PAPER_CROPS, FOLDS = 40_000, 10
LABELS = ("uncracked", "cracked")


def cut_tiles(options):
    """As PNG, so that they keep the photo's pixels."""
    folder = options.data / "sdnet/test"
    with (folder / "labels.csv").open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["photo"])
    for label in LABELS:
        (options.out / label).mkdir(parents=True, exist_ok=True)
    for name, tiles in groupby(rows, lambda row: row["photo"]):
        gray = read_photo(folder / name).gray
        for row in tiles:
            box = Box(*(int(row[field]) for field in Box._fields))
            target = options.out / LABELS[int(row["cracked"])] / f"{Path(name).stem}-{box.x}-{box.y}.png"
            cv2.imwrite(str(target), gray[box.slices])


def draw_crops(folder, each=1600):
    for cracks, label in enumerate(LABELS):
        (folder / label).mkdir()
        for seed in range(cracks * each, (cracks + 1) * each):
            (folder / label / f"{seed}.jpg").write_bytes(as_jpeg(draw_concrete(seed, 227, 227, cracks)))
    return folder


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def multiplied(crops, rng):
    """The hashes and labels of 40,000 crops: each one turned and mirrored, whole and with a margin cut off."""
    found = []
    for path, cracked in zip(crops.paths, crops.cracked, strict=True):
        gray = read_photo(path).gray
        for view, turns in product((gray, gray.T, gray[30:, 30:], gray[30:, 30:].T), range(4)):
            found.append((hashes.describe(np.ascontiguousarray(np.rot90(view, turns))), cracked))
    chosen = rng.choice(len(found), PAPER_CROPS, replace=False)
    return (np.array(column)[chosen] for column in zip(*found, strict=True))


def extrapolate(name, folder):
    """Fitting time is far from linear in the crops, so each kind of fit is timed once at full size and counted."""
    plan, rng = Plan(folder / "cracked", folder / "uncracked", FOLDS), np.random.default_rng(0)
    reading_s, crops = timed(read_crops, plan, hashes.describe, 0, hashes.MAX_CROPS, print)
    seconds = {"reading": reading_s * PAPER_CROPS / len(crops.paths)}
    features, cracked = multiplied(crops, rng)
    halves = Split(*np.split(np.arange(PAPER_CROPS), 2))
    fold = folds_of(halves.fitted, cracked, FOLDS, 0)[0]
    for form in hashes.FORMS:
        for classifier in classifiers(0):
            # The forest is fitted once more, for the held-out half.
            fits = FOLDS + (classifier == "random forest")
            seconds[f"{classifier}, {form}"] = (
                fits * timed(hashes.classify, classifier, features, form, cracked, fold, 0)[0]
            )
        seconds[f"selection, {form}"] = sum(
            (11 - size) * timed(hashes.try_hashes, list(range(size)), features, form, cracked, halves, 0)[0]
            for size in range(1, 11)
        )
    rows = rng.integers(len(crops.paths), size=PAPER_CROPS)
    signatures = crops.signatures[rows] + rng.normal(size=(PAPER_CROPS, crops.signatures.shape[1]))
    forest = classifiers(0)["random forest"], *(signatures[part] for part in fold), crops.cracked[rows], fold
    seconds["signature"] = (FOLDS + 1) * timed(fit_and_predict, *forest)[0]
    print(f"{name}: {sum(seconds.values()) / 60:.1f} minutes of CPU for {PAPER_CROPS:,} crops, of which")
    for part in sorted(seconds, key=seconds.get, reverse=True)[:8]:
        print(f"  {part}: {seconds[part] / 60:.1f}")
    print(f"  peak memory so far {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB", flush=True)


def time_hashes(options):
    cv2.setNumThreads(1)
    extrapolate("METU", options.data / "metu")
    with tempfile.TemporaryDirectory() as scratch:
        extrapolate("drawn", draw_crops(Path(scratch)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    for name, run, paths in (("tiles", cut_tiles, ("data", "out")), ("time", time_hashes, ("data",))):
        part = parts.add_parser(name)
        part.set_defaults(run=run)
        for path in paths:
            part.add_argument(path, type=Path)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
