"""Retraining. `python -m tests.benchmarks.retraining bridges|size DATA`; docs/retraining.md has the method."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import insert, select

from spanwatch_cloud.actions import verdicts
from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.retraining.holding_out import TooFewVerdictsError
from spanwatch_cloud.retraining.retrain import retrain_all
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import EntryRow, EvidenceRow, FrameDataRow, FrameRow, SightingRow, now
from spanwatch_cloud.training.labelled import find_labellings, read_labelled
from spanwatch_cloud.training.labelled import select as select_photos
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.model import shipped_model
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.tiles import grid_of
from tests.benchmarks.masked import describe, read_masked
from tests.support.actions import do


def imported(path, photos):
    store = open_store(DataFolder(path))
    with store.writing() as session:
        add_bridge(session, OPERATOR, "site")
    list(import_photos(store, OPERATOR, map(Shot, photos), Caption("site"), {}))
    return store


def review(store, photos):
    """Judge each sighting by its photo's mask."""
    by_name = {each.path.name: each for each in photos}
    with store.reading() as session:
        said = {
            row.finding_id: by_name[row.frame.name].is_true(Trace.unpack(row.trace))
            for row in session.scalars(select(SightingRow).filter_by(defect="crack"))
        }
    for finding, cracked in said.items():
        do(store, verdicts.record_verdict, finding, "crack" if cracked else "not-crack")


def bridges(options, scratch):
    """Retrain on half of the photos, and score the other half."""
    photos = read_masked(options.data / "bridges", 8)
    shipped = {each: each.count(shipped_model()) for each in photos}
    for seed in range(options.seeds):
        order = [photos[index] for index in np.random.default_rng(seed // 2).permutation(len(photos))]
        reviewed, scored = order[seed % 2 :: 2], order[1 - seed % 2 :: 2]
        with closing(imported(scratch / str(seed), [each.path for each in reviewed])) as store:
            review(store, reviewed)
            try:
                (result,) = retrain_all(store, OPERATOR, seed)
            except TooFewVerdictsError as error:
                print(f"half {seed}: {error}")
                continue
            with store.reading() as session:
                candidate = registry.model_by_id(session, result.model)
        print(f"half {seed}: {result}")
        print("  shipped:", describe(sum(map(shipped.get, scored), Counter())))
        print("  candidate:", describe(sum((each.count(candidate) for each in scored), Counter())), flush=True)


def size(options, scratch):
    """Real frames, copied under other names, with a verdict and evidence for each of 100,000 tiles."""
    walls = select_photos(find_labellings([options.data / "sdnet/train"], [], [], print), ["wall-*"], [])
    photos = list(read_labelled(walls, print, "read"))
    labels = {each.photo.name: each.labels for each in photos}
    with (
        closing(imported(path := scratch / "site", [each.path for each in walls])) as store,
        store.writing() as session,
    ):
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
    parser.add_argument("part", choices=("bridges", "size"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        globals()[options.part](options, Path(scratch))


if __name__ == "__main__":
    main()
