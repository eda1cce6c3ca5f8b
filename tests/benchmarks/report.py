"""The report of a flight with 1,000 findings. `python -m tests.benchmarks.report DATA [--keep FOLDER]`.

Cracks are drawn on a long face of real photos, which is flown twice.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from sqlalchemy import func, select

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.elements import add_element
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import FindingRow
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from tests.benchmarks.maps import gray, with_cracks
from tests.support.cracks import meander
from tests.support.flights import joined_face, photograph, plan_flight


def fill(folder, photos):
    rng = np.random.default_rng(19)
    with closing(open_store(folder)) as store:
        with store.writing() as session:
            add_bridge(session, OPERATOR, "B")
            add_element(session, OPERATOR, "B", 215, 400)
        for number, turned in enumerate((np.s_[:], np.s_[::-1], np.s_[:, ::-1])):
            face = joined_face([gray(each)[:3200][turned].copy() for each in photos])
            centres = np.mgrid[500 : face.shape[1] - 400 : 585, 380:3000:770].reshape(2, -1).T
            face = with_cracks(
                face, [(meander(rng, at, rng.uniform(0, 180), 380, wander=0.6), rng.uniform(3, 8)) for at in centres]
            )
            for visit in range(2):
                views = plan_flight(rng, face.shape[::-1], (4000, 3000), overlap=(0.3, 0.4), margin=0.5, tilt_deg=8)
                shots = (
                    Shot(Path(f"{number}-{n}.jpg"), made=photograph(rng, face, v, visit)) for n, v in enumerate(views)
                )
                place = {"element": "215", "face": f"face {number}"}
                list(import_photos(store, OPERATOR, shots, Caption("B", mm_per_px=0.23), place, folder=folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="a data folder to fill, or to use again")
    parser.add_argument("--fill", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = DataFolder(options.keep or Path(scratch, "data"))
        if options.fill:
            return fill(folder, sorted((options.data / "sdnet/test").glob("*.jpg")))
        if not folder.path.exists():  # in a process of its own, whose memory the commands do not inherit
            subprocess.run(
                [sys.executable, "-m", __spec__.name, options.data, "--keep", folder.path, "--fill"], check=True
            )
        with closing(open_store(folder)) as store, store.reading() as session:
            print(f"{session.scalar(select(func.count(FindingRow.id))):,} findings")
        commands = [("report", "B", "--out", "report.pdf"), ("quantities", "B"), ("repairs",), ("map", "B", "--json")]
        commands += [("map", "B", "--out", f"map.{kind}") for kind in ("pdf", "dxf", "gpkg")]
        commands += [("export", "--format", kind) for kind in ("csv", "json")] + [("backup", "backup.zip")]
        for command in commands:
            began, line = time.monotonic(), [sys.executable, "-m", "spanwatch_cloud", *command, "--data", folder.path]
            _, status, used = os.wait4(subprocess.Popen(line, cwd=scratch, stdout=subprocess.DEVNULL).pid, 0)
            assert not status
            print(f"{' '.join(command)}: {time.monotonic() - began:.1f} s, {used.ru_maxrss / 1000:.0f} MB", flush=True)
        return print(f"the report has {Path(scratch, 'report.pdf').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
