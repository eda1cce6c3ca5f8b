"""How long SQLite's write lock is held for a photo, and how long a verdict waits behind one.

python -m tests.benchmarks.locks $DATA
"""

import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import Voronoi

from spanwatch_cloud.actions import verdicts
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.store.database import Store, open_store
from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_shared.console import prepare_process, settle_imports
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol.frames import Caption
from tests.cloud.conftest import Sender
from tests.cloud.survey import add, photo, stream
from tests.support.actions import do
from tests.support.site import Site
from tests.support.visits import day

VISITS = 3


class TimedStore(Store):
    """Notes how long each write lasts, from having the lock to the end of its commit."""

    def __init__(self, url):
        super().__init__(url)
        self.held_ms = []

    @contextmanager
    def writing(self):
        with super().writing() as session:
            began_s = time.perf_counter()
            yield session
        self.held_ms.append(1000 * (time.perf_counter() - began_s))


def real_photos(site, paths, way):
    """Each is seen at three visits, from a little further along."""
    site.add_device()
    with closing(open_store(site.folder)) as opened, closing(TimedStore(opened.engine.url)) as store:
        send = Sender(store)
        for visit in range(VISITS):
            longest = []
            for path in paths:
                jpeg = as_jpeg(np.ascontiguousarray(read_photo(path).gray[:, 20 * visit :]), day(visit))
                store.held_ms.clear()
                if way == "worker":
                    stream(send, jpeg)
                else:
                    list(import_photos(store, OPERATOR, [Shot(path, made=jpeg)], Caption("B1", mm_per_px=0.23), {}))
                longest.append(max(store.held_ms))
            print(f"{way}, visit {visit + 1}: longest write {np.median(longest):.0f} ms, at most {max(longest):.0f}")


def map_cracking(width=9504, height=6336):
    gray = np.tile(draw_concrete(0, width // 4, height // 4, 0), (4, 4))
    rng, lines = np.random.default_rng(0), np.zeros((height, width), np.uint8)
    cells = Voronoi(rng.uniform(-400, [width + 400, height + 400], (700, 2)))
    for ends in (cells.vertices[ridge] for ridge in cells.ridge_vertices if -1 not in ridge):
        if np.abs(ends).max() < 2 * width:
            points = np.linspace(*ends, 24) + np.vstack([[0, 0], rng.normal(0, 3, (22, 2)), [0, 0]])
            cv2.polylines(lines, [np.int32(points)], False, 170, 3, cv2.LINE_AA)
    return cv2.multiply(gray, 255 - cv2.GaussianBlur(lines, (0, 0), 0.8), scale=1 / 255)


def verdicts_behind_map_cracking(site):
    """A real agent and worker, and a verdict on the same bridge five times a second."""
    crack, config, gray = add(site, photo(0))[0]["id"], site.add_device(), map_cracking()
    site.serve("--no-dashboard")
    with closing(open_store(site.folder)) as store:
        for visit in range(2):
            (path := site.root / f"{visit}.jpg").write_bytes(as_jpeg(gray[:, 30 * visit :].copy(), day(visit)))
            agent, waits_ms = site.agent(config, "--once", path), []
            while agent.popen.poll() is None:
                began_s = time.perf_counter()
                do(store, verdicts.record_verdict, crack, "crack")
                waits_ms.append(1000 * (time.perf_counter() - began_s))
                time.sleep(0.2)
            assert agent.popen.returncode == 0, agent.output
            took = f"{np.median(waits_ms):.0f} ms, at most {max(waits_ms):.0f}"
            print(f"60 MP of map cracking, visit {visit + 1}: {len(waits_ms)} verdicts took {took}")
    print(f"{site.status()['findings']} findings")


if __name__ == "__main__":
    prepare_process()
    settle_imports()
    with tempfile.TemporaryDirectory() as scratch:
        for way in ("worker", "import"):
            real_photos(Site(Path(scratch, way)), find_photos([Path(sys.argv[1], "sdnet/test")]), way)
        with closing(Site(Path(scratch, "crazed"))) as crazed:
            verdicts_behind_map_cracking(crazed)
