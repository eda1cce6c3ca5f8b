"""Speed, size and memory, with the peer networks side by side. Needs the `train` extra, to export the peers.

python -m tests.benchmarks.speed DATA [time] [bytes] [memory]
"""

import os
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
from spanwatch_shared.inference import open_session
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.crack_hash import contrast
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


def peer_ms(network, tiles):
    """The network alone, on tiles that are ready for it, at the better of two batch sizes."""
    from tests.benchmarks.peers import to_onnx

    def at(batch):
        session, batches = open_session(to_onnx(network, batch)), tiles.reshape(-1, batch, 1, 256, 256)
        return median_ms(lambda: [session.run(None, {"tiles": each}) for each in batches], rounds=3)

    return min(at(1), at(4))


def timings(data, _site):
    from tests.benchmarks.peers import ResNet18, mobilenet_v3_small

    cv2.setNumThreads(1)
    threadpool_limits(1)
    model, photo = shipped_model(), read_photo(data / "sdnet/test/deck-7005.jpg")
    parts, grid = time_parts(photo.content, model.hasher, rounds=21), grid_of(photo.gray)
    for part, ms in parts.items():
        print(f"{part}: {ms:.1f} ms, {ms / parts[BARE_DECODE]:.1f} × decode")
    tiles = np.stack([contrast(cut_tile(photo.gray, box)) for box in grid.boxes])
    for name, network in {"MobileNetV3-small": mobilenet_v3_small(), "ResNet-18": ResNet18()}.items():
        ms = peer_ms(network, tiles)
        print(
            f"{name}: {ms:.0f} ms, {ms / parts['crack hash']:.1f} × crack hash, {ms / parts[ALL_WORK]:.1f} × all work"
        )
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
    before = os.times()
    site.deliver(config, *photos)
    cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
    sent, size = site.status()["bytes_received"], sum(photo.stat().st_size for photo in photos)
    print(f"sdnet/test: {sent / 1e6:.2f} MB sent of {size / 1e6:.2f} MB, {sent / size:.1%}")
    print(f"edge CPU, with start-up and evidence: {cpu_s / len(photos):.2f} s a photo")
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
    for index in range(1000):  # bytes after a JPEG's end make it another frame
        (card / f"{index}.jpg").write_bytes(photos[index % len(photos)].read_bytes() + b"%d" % index)
    agent, peaks = site.agent(config, card), []
    for frames in (100, 500, 1000):
        wait_for_frames(site, frames)
        peaks.append(f"{agent.memory_mb('VmHWM'):.0f} MB after {frames}")
    agent.stop()
    print(f"the agent's peak memory: {', '.join(peaks)} frames")
    gray = read_photo(photos[0]).gray
    for frames, picture in enumerate((gray, np.tile(gray, (3, 2))), 1001):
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
