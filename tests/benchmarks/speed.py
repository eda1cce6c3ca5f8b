"""The parts of a frame's work, its bytes on the link, and the agent's memory.

python -m tests.benchmarks.speed DATA [time] [bytes] [memory]
"""

import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch_cloud.vision.model import shipped_model
from spanwatch_edge.bench import ALL_WORK, BARE_DECODE, time_parts
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import cut_tile, grid_of
from tests.support.services import wait_for
from tests.support.site import Site


def median_ms(work, rounds=5):
    times = []
    for _ in range(rounds):
        began_s = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began_s))
    return statistics.median(times)


def timings(data, _site):
    cv2.setNumThreads(1)
    threadpool_limits(1)
    model, photo = shipped_model(), read_photo(data / "sdnet/test/deck-7005.jpg")
    parts, grid = time_parts(photo.content, model.hasher, rounds=21), grid_of(photo.gray)
    for part, ms in parts.items():
        print(f"{part}: {ms:.1f} ms, {ms / parts[BARE_DECODE]:.1f} × decode")
    signatures = sign(photo.gray, model.hasher)
    screened = model.screen(signatures, grid)
    evidence = {tile: encode_evidence(photo.gray, grid.boxes[tile]) for tile in model.suspects(screened)}
    print(f"screen: {median_ms(lambda: model.screen(signatures, grid), 21):.1f} ms a frame")
    print(
        f"verify: {median_ms(lambda: model.verify(signatures, grid, screened, evidence)) / len(evidence):.2f} ms a tile"
    )


def sizes(data, site):
    site.serve("--no-dashboard")
    config, photos = site.add_device(), find_photos([data / "sdnet/test"])
    site.deliver(config, *photos)
    sent, size = site.status()["bytes_received"], sum(photo.stat().st_size for photo in photos)
    print(f"sdnet/test: {sent / 1e6:.2f} MB sent of {size / 1e6:.2f} MB, {sent / size:.1%}")
    cv2.imwrite(str(clean := site.root / "clean.jpg"), clean_concrete(photos[0]))
    site.deliver(config, clean)
    print(f"a frame of 252 tiles with nothing suspect: {(site.status()['bytes_received'] - sent) / 1e3:.0f} kB")


def clean_concrete(path):
    """A whole frame made of a real photo's calmer tiles."""
    model, gray = shipped_model(), read_photo(path).gray
    grid = grid_of(gray)
    calm = np.argsort(model.screen(sign(gray, model.hasher), grid))[:84]
    tiles = [cut_tile(gray, grid.boxes[tile]) for tile in np.resize(calm, 252)]
    clean = np.vstack([np.hstack(tiles[row * 18 :][:18]) for row in range(14)])
    assert not model.suspects(model.screen(sign(clean, model.hasher), grid))
    return clean


def memory(data, site):
    site.serve("--no-dashboard")
    config, photos = site.add_device(), find_photos([data / "sdnet/test"])
    (card := site.root / "card").mkdir()
    for index in range(300):  # bytes after a JPEG's end make it another frame
        (card / f"{index}.jpg").write_bytes(photos[index % len(photos)].read_bytes() + b"%d" % index)
    agent, peaks = site.agent(config, card), []
    for frames in (30, 100, 300):
        wait_for_frames(site, frames)
        peaks.append(f"{agent.memory_mb('VmHWM'):.0f} MB after {frames}")
    agent.stop()
    print(f"the agent's peak memory: {', '.join(peaks)} frames")
    gray = read_photo(photos[0]).gray
    for frames, picture in enumerate((gray, np.tile(gray, (3, 2))), 301):
        cv2.imwrite(str(path := site.root / f"{frames}.jpg"), picture, [cv2.IMWRITE_JPEG_QUALITY, 75])
        agent = site.agent(site.add_device(f"d{frames}"), path)
        wait_for_frames(site, frames)
        peak_mb, megapixels = agent.memory_mb("VmHWM"), picture.size / 1e6
        agent.stop()
        work_ms = time_parts(path.read_bytes(), shipped_model().hasher, rounds=3)[ALL_WORK]
        print(f"one {megapixels:.0f} MP photo: {peak_mb:.0f} MB at the peak; ", end="")
        print(f"{peak_mb / megapixels:.1f} MB and {work_ms / megapixels:.1f} ms a megapixel")


def wait_for_frames(site, frames):
    wait_for(lambda: time.sleep(1) or site.status()["frames_complete"] >= frames, 900)


PARTS = {"time": timings, "bytes": sizes, "memory": memory}

if __name__ == "__main__":
    for name in sys.argv[2:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch, closing(Site(Path(scratch))) as installation:
            PARTS[name](Path(sys.argv[1]), installation)
