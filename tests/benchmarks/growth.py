"""Matching and growth, through `import`. `python -m tests.benchmarks.growth DATA [--part train] [--visits N]`.

Cracks are drawn on uncracked parts of real photos. The photos' own cracks, which do not change, are counted too.
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import closing
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from sqlalchemy import select

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.findings.history import shape_of
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import FindingRow
from spanwatch_cloud.training.label_file import read_label_file
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from tests.support.cracks import meander
from tests.support.visits import MARGIN_PX, revisit

CELL_PX, CELLS = 700, (3, 2)
STEADY, GROWING, GROWING_VISITS = ("unchanged", "cycles by 20%"), ("widens by half", "lengthens by 30%"), 6


class Crack:
    def __init__(self, rng, kind, centre):
        self.kind, self.contrast, self.phase = kind, rng.uniform(0.45, 0.85), rng.uniform(0, 7)
        self.width_px = np.exp(rng.uniform(np.log(3 if kind == "widens by half" else 2), np.log(10)))
        self.path = meander(rng, centre, rng.uniform(0, 180), rng.uniform(380, 480), wander=0.6)
        self.from_visit, self.marked, self.marked_early = rng.integers(1, GROWING_VISITS - 1), False, False

    def at(self, visit):
        grown = visit >= self.from_visit
        season = 1.1 + 0.1 * np.sin(self.phase + 2 * np.pi * visit / 12)
        width_px = self.width_px * {"cycles by 20%": season, "widens by half": 1 + grown / 2}.get(self.kind, 1)
        short = self.kind == "lengthens by 30%" and not grown
        return self.path[: round(len(self.path) / 1.3)] if short else self.path, width_px, self.contrast


def scene(rng, path, labels, kinds):
    """The window of the photo with the most cells that have no crack of their own."""
    gray, size = read_photo(path).gray, np.array(CELLS) * CELL_PX + 2 * MARGIN_PX + 300
    real = np.array([np.add(box[:2], 128) for box, cracked in labels if cracked])
    centres = (np.array(list(product(*map(range, CELLS)))) + 0.5) * CELL_PX + MARGIN_PX + 150

    def free(corner):
        return centres[KDTree(real - corner).query(centres)[0] > 560]

    x, y = corner = max((rng.integers(gray.shape[::-1] - size) for _ in range(40)), key=lambda c: len(free(c)))
    cracks = [Crack(rng, kinds[index % 2], centre) for index, centre in enumerate(rng.permutation(free(corner)))]
    return gray[y : y + size[1], x : x + size[0]], cracks


def run_scene(rng, store, bridge, concrete, cracks, visits, totals):
    with store.writing() as session:
        add_bridge(session, OPERATOR, bridge)
    backs, owners, real_marked = {}, {}, set()
    for visit in range(visits):
        jpeg, warp = revisit(rng, concrete, [crack.at(visit) for crack in cracks], visit)
        backs[f"{visit}.jpg"] = cv2.invertAffineTransform(warp)
        list(import_photos(store, OPERATOR, [Shot(Path(f"{visit}.jpg"), made=jpeg)], Caption(bridge), {}))
        with store.reading() as session:
            findings_of, real = defaultdict(set), []
            for finding in session.scalars(select(FindingRow).where(FindingRow.bridge == bridge)):
                for each in (each for each in finding.sightings if each.id not in owners):
                    tree = KDTree(cv2.transform(shape_of(each).place[None], backs[each.frame.name])[0])
                    owners[each.id] = {crack for crack in cracks if (tree.query(crack.path)[0] < 8).sum() > 10}
                for crack in (drawn := set().union(*(owners[each.id] for each in finding.sightings))):
                    findings_of[crack].add(finding.id)
                    early = crack.kind in STEADY or visit < crack.from_visit
                    crack.marked, crack.merged = bool(finding.growing), len(drawn) > 1
                    crack.marked_early |= early and crack.marked
                if not drawn:
                    real.append(finding.id)
                    real_marked |= {finding.id} if finding.growing else set()
    for crack in cracks:
        totals["drawn cracks that are one finding"][len(findings_of[crack]) == 1] += 1
        totals["drawn cracks that were never found"][not findings_of[crack]] += 1
        totals["drawn cracks merged with another"][getattr(crack, "merged", False)] += 1
        if crack.kind in STEADY:
            totals[f"{crack.kind}: ever marked growing"][crack.marked_early] += 1
        else:
            totals[f"{crack.kind}: marked growing in the end"][crack.marked] += 1
            totals["marked before they grew"][crack.marked_early] += 1
    if visits > GROWING_VISITS:
        totals["the photos' own cracks: ever marked growing"].update(each in real_marked for each in real)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", default="test")
    parser.add_argument("--visits", type=int, default=30)
    parser.add_argument("--scenes", type=int, default=16)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    folder, totals, began = options.data / "sdnet" / options.part, defaultdict(Counter), time.monotonic()
    labels = sorted(read_label_file(folder / "labels.csv", print).items())
    with tempfile.TemporaryDirectory() as scratch, closing(open_store(DataFolder(Path(scratch)))) as store:
        for number, (name, boxes) in enumerate(labels[:: max(1, len(labels) // options.scenes)][: options.scenes]):
            for kinds, visits in ((STEADY, options.visits), (GROWING, GROWING_VISITS)):
                rng = np.random.default_rng([number, visits])
                run_scene(rng, store, f"{number}-{kinds[0]}", *scene(rng, folder / name, boxes, kinds), visits, totals)
    for what, counts in sorted(totals.items()):
        print(f"{what}: {counts[True]} of {counts.total()} ({counts[True] / max(1, counts.total()):.1%})")
    print(f"{time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
