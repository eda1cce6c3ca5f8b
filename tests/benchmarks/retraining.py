"""Retraining. `python -m tests.benchmarks.retraining walls|uav75|size DATA`; docs/retraining.md has the method."""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score
from sqlalchemy import insert, select

from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.retraining.holding_out import TooFewVerdictsError
from spanwatch_cloud.retraining.retrain import retrain_all
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import EntryRow, EvidenceRow, FrameDataRow, FrameRow, now
from spanwatch_cloud.training.labelled import UNLABELLED, find_labellings, read_labelled
from spanwatch_cloud.training.labelled import select as select_photos
from spanwatch_cloud.training.training_set import TrainingSet, joined
from spanwatch_cloud.training.verifier_parts import VerifierParts
from spanwatch_cloud.vision.context import screen_features
from spanwatch_cloud.vision.drift import DESCRIPTION
from spanwatch_cloud.vision.model import read_model, shipped_model
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import grid_of
from tests.benchmarks.reviewer import copy_of, judge_other_tiles, make_site, play, turned

STEPS = (25, 50, 100, 200)
REVIEWERS = {
    "the page's order": ({}, STEPS),
    "a random order": ({"shuffled": True}, STEPS),
    "10% wrong": ({"wrong": 0.1}, STEPS[-1:]),
    "coin flips": ({"wrong": 0.5}, STEPS[1::2]),
    "all inverted": ({"wrong": 1}, STEPS[-1:]),
}


def photos_in(folder, pattern="*"):
    return list(read_labelled(select_photos(find_labellings([folder], [], [], print), [pattern], []), print, "read"))


def as_lessons(photos, model, turns=(0,)):
    """Every labelled tile with its evidence, so that any retrained model can score it as `scan` would."""
    parts, each = VerifierParts(model.files.verifier), []
    for gray, labels in (turned(photo, turn) for photo in photos for turn in turns):
        grid, tiles = grid_of(gray), np.flatnonzero(labels != UNLABELLED)
        features = screen_features(sign(gray, model.hasher), grid)
        reduced = parts.reduce(((encode_evidence(gray, grid.boxes[t]), features[t]) for t in tiles), model.hasher)
        each.append(
            TrainingSet(features[tiles], reduced, labels[tiles] == 1, np.ones(len(tiles)), np.zeros(len(tiles)))
        )
    return joined(each)


def measure(model, base, site, others):
    scores, cracked = site.scores(model), site.cracked
    recall = (site.scores(base) >= base.calibration.cracked_at)[cracked].mean()
    flagged = scores >= model.calibration.cracked_at
    return {
        "false, same recall": (scores[~cracked] >= np.quantile(scores[cracked], 1 - recall)).sum(),
        "false, recall 0.7": (scores[~cracked] >= np.quantile(scores[cracked], 0.3)).sum(),
        "false, default": flagged[~cracked].sum(),
        "recall, default": flagged[cracked].mean(),
        "AUC": roc_auc_score(cracked, scores),
    } | {f"AUC, {name}": roc_auc_score(each.cracked, each.scores(model)) for name, each in others.items()}


def retrained(store, base, seed):
    """The candidate, and whether it won. The base stays in use, so each step starts alike."""
    try:
        (result,) = retrain_all(store, OPERATOR, seed, promoting=False)
    except TooFewVerdictsError as error:
        print(error, file=sys.stderr)
        return base, False
    print(result.trial.objection, result.trial.figures, f"{result.trial.agreement:.2f}", file=sys.stderr)
    with store.reading() as session:
        return registry.model_by_id(session, result.model), not result.trial.objection


def report(rows):
    for name, figures in rows.items():
        means = "; ".join(f"{key} {np.mean([each[key] for each in figures]):.3f}" for key in figures[0])
        print(f"{name}: {means}; by seed {[int(each['false, same recall']) for each in figures]}")


def walls(options, scratch):
    base, pool = read_model(options.base), photos_in(options.data / "sdnet/train", "wall-*")
    others, rows = {}, defaultdict(list)
    if not options.tuning:
        test = options.data / "sdnet/test"
        site = as_lessons(photos_in(test, "wall-*"), base, range(4))
        others["decks"] = as_lessons(photos_in(test, "deck-*"), base)
        others["METU"] = as_lessons(photos_in(options.data / "metu", "*[05].jpg"), base)
    for seed in range(options.seeds):
        photos = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))]
        if options.tuning:
            site, photos = (
                as_lessons(pool[seed::5], base, (0, 3)),
                [p for p in photos if all(p is not q for q in pool[seed::5])],
            )
        labels = make_site(path := scratch / str(seed), base, photos, turn=seed)
        rows["the base", 0, "in use"].append(before := measure(base, base, site, others))
        for name, (manner, steps) in REVIEWERS.items():
            with copy_of(path) as store:
                verdicts, done = play(store, labels, np.random.default_rng(seed), **manner), 0
                for step in steps:
                    done += sum(1 for _ in islice(verdicts, step - done))
                    print(seed, name, done, end=": ", file=sys.stderr)
                    candidate, won = retrained(store, base, seed)
                    rows[name, step, "candidate"].append(after := measure(candidate, base, site, others))
                    rows[name, step, "in use"].append((after if won else before) | {"promoted": won})
    report(rows)
    if options.plot:
        plot(rows, options.plot)


def plot(rows, path):
    figure = Figure((6.4, 3.6), layout="constrained")
    axes, before = figure.subplots(), np.array([each["false, same recall"] for each in rows["the base", 0, "in use"]])
    for name, style in (("the page's order", "o-"), ("a random order", "s--")):
        after = [before, *([each["false, same recall"] for each in rows[name, step, "in use"]] for step in STEPS)]
        fewer = 100 * (1 - np.array(after) / before)
        (line,) = axes.plot((0, *STEPS), fewer.mean(axis=1), style, label=name)
        axes.fill_between((0, *STEPS), fewer.min(axis=1), fewer.max(axis=1), color=line.get_color(), alpha=0.12)
    axes.set(xlabel="verdicts", ylabel="fewer false alarms at the same recall (%)", xticks=(0, *STEPS))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(title="mean and range of the seeds", frameon=False)
    figure.savefig(path, dpi=110)


def uav75(options, scratch):
    def source(name):
        return re.match(r"DSC\d+", name)[0]

    base, photos, rows = shipped_model(), photos_in(options.data / "uav75"), defaultdict(list)
    strange = []
    for seed in range(options.seeds):
        sources = np.random.default_rng(seed).permutation(sorted({source(each.photo.name) for each in photos}))
        scored = set(sources[::3])
        site = as_lessons([each for each in photos if source(each.photo.name) in scored], base)
        reviewed = [each for each in photos if source(each.photo.name) not in scored]
        labels = make_site(path := scratch / str(seed), base, reviewed, view_of=source)
        with copy_of(path) as store:
            rng = np.random.default_rng(seed)
            done = sum(1 for _ in islice(play(store, labels, rng), 60))
            done += judge_other_tiles(store, labels, rng, 60 - done)
            candidate, won = retrained(store, base, seed)
        rows["shipped"].append(before := measure(base, base, site, {}))
        rows["candidate"].append(after := measure(candidate, base, site, {}))
        rows["in use"].append((after if won else before) | {"promoted": won, "verdicts": done})
        strange.append([strange_share(model, site) for model in (base, candidate)])
    report(rows)
    print("strange tiles, before and after:", np.mean(strange, axis=0).round(2))
    shares = [
        base.familiar.strange_share(sign(p.photo.gray, base.hasher)) for p in photos_in(options.data / "sdnet/test")
    ]
    print(f"in SDNET's test photos: {np.mean(shares):.2f}, and at most {max(shares):.2f}")


def strange_share(model, samples):
    return np.mean([model.familiar.strange_share(row[None]) for row in samples.features[:, DESCRIPTION]])


def size(options, scratch):
    """Real frames, copied under other names, with a verdict and evidence for each of 100,000 tiles."""
    photos, model = photos_in(options.data / "sdnet/train", "wall-*"), shipped_model()
    labels = make_site(path := scratch / "site", model, photos)
    with closing(open_store(DataFolder(path))) as store, store.writing() as session:
        frames = session.execute(select(FrameRow.__table__).order_by(FrameRow.id)).mappings().all()
        bulk = session.execute(select(FrameDataRow.__table__).order_by(FrameDataRow.frame_id)).mappings().all()
        grid = grid_of(photos[0].photo.gray)
        jpegs = [[encode_evidence(each.photo.gray, box) for box in grid.boxes] for each in photos]
        rng = np.random.default_rng(0)
        for number in range(5000):
            which, frame_id = number % len(frames), 1000 + number
            session.execute(insert(FrameRow), [{**frames[which], "id": frame_id, "sha256": rng.bytes(32)}])
            session.execute(insert(FrameDataRow), [{**bulk[which], "frame_id": frame_id}])
            tiles, truth = rng.permutation(len(grid))[:20].tolist(), labels[frames[which]["name"]]
            held = {"frame_id": frame_id, "audit": False, "score": 0.5, "signature": b""}
            session.execute(insert(EvidenceRow), [held | {"tile": t, "jpeg": jpegs[which][t]} for t in tiles])
            said = {"frame_id": frame_id, "on_tile": True, "by": "benchmark", "at": now()}
            kinds = {tile: "crack" if truth[tile] else "not-crack" for tile in tiles}
            session.execute(insert(EntryRow), [said | {"tiles": [t], "kind": kind} for t, kind in kinds.items()])
    began_s = time.monotonic()
    # Through a second Python, since a child's peak memory starts from its parent's.
    command = [sys.executable, "-m", "spanwatch_cloud", "retrain", "--data", str(path)]
    subprocess.run([sys.executable, "-c", PEAK, *command], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"100,000 tiles: {time.monotonic() - began_s:.0f} s, with {used.ru_utime + used.ru_stime:.0f} s of CPU")


PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000, "MB at the peak")"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("walls", "uav75", "size"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--base", type=Path, help="for walls: a model that never saw them")
    parser.add_argument("--tuning", action="store_true", help="score on a fifth of the training walls, not the test")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[options.part](options, Path(scratch))


if __name__ == "__main__":
    main()
