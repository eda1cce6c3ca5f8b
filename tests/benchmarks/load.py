"""One worker under load, on SQLite and Mosquitto with TLS.

python -m tests.benchmarks.load DATA [rate] [fleet] [growth]
"""

import os
import random
import resource
import selectors
import statistics
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sqlalchemy import text

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.devices import add_device
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.vision.model import shipped_model
from spanwatch_cloud.worker.handler import Handler
from spanwatch_shared.pictures.photos import decode, read_photo
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol import topics
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Evidence, FrameKey, decode_down, encode, kind_of
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import unpack
from tests.support.client import mqtt_client
from tests.support.site import Site

RETRY_S = 30


class Script:
    """Frames of 252 tiles. One in ten is a real, cracked photo, and the others are drawn and have nothing suspect."""

    def __init__(self, cracked=()):
        self._cracked, self._tiles, self._serial = [], {}, count(1)
        for photo in map(read_photo, cracked):
            self._cracked.append(frame := describe(photo, shipped_model().hasher, Caption("B1", mm_per_px=0.23)))
            self._tiles[frame.signatures] = [encode_evidence(photo.gray, box) for box in frame.grid.boxes]
        photo = decode(
            "clean.jpg", as_jpeg(draw_concrete(1, 4608, 3584, 0), chroma=np.full((8, 8, 2), (122, 132), np.uint8))
        )
        self._frame = describe(photo, shipped_model().hasher, Caption("B1"))
        assert not shipped_model().suspects(shipped_model().screen(unpack(self._frame.signatures), self._frame.grid))
        self._tile = encode_evidence(photo.gray, self._frame.grid.boxes[0])

    def frame(self, bridge="B1"):
        """A comment makes each picture a file of its own, so that no work on it is remembered."""
        turn, place = divmod(next(self._serial), 10)
        frame = self._cracked[turn % len(self._cracked)] if self._cracked and not place else self._frame
        return replace(frame, key=FrameKey(bridge, os.urandom(32)), overview=commented(frame.overview))

    def evidence(self, frame, receipt):
        own = self._tiles.get(frame.signatures)
        tiles = {tile: commented(own[tile]) if own else self._tile for tile in receipt.tiles[:16]}
        return Evidence(key=receipt.key, tiles=tiles)


def commented(jpeg):
    return jpeg[:2] + b"\xff\xfe\x00\x0a" + os.urandom(8) + jpeg[2:]


class Device:
    """Sends frames of a bridge of its own, each as soon as the last is complete."""

    def __init__(self, config, script, frames):
        self.name, self.script, self.left = config.device, script, frames
        self.message = self.frame = script.frame(self.name)
        self.due_s, self.completions, self.ready = 0, [], False
        client = self.client = mqtt_client(config)
        client.on_connect = lambda *_: client.subscribe(topics.down(self.name), 1)
        client.on_subscribe = lambda *_: setattr(self, "ready", True)
        client.on_message = lambda _client, _data, message: self.receive(decode_down(message.payload))
        client.connect(config.host, config.port, keepalive=600)

    def receive(self, receipt):
        if receipt.key != self.message.key:
            return
        self.due_s = time.monotonic() + random.uniform(1, 2) * (receipt.kind == "later")
        if receipt.kind == "wanted":
            self.message = self.script.evidence(self.frame, receipt)
        elif receipt.kind == "complete":
            self.completions.append(time.monotonic())
            self.message = self.frame = self.script.frame(self.name)
            self.left -= 1

    def step(self, now_s):
        if self.left and now_s >= self.due_s:
            self.due_s = now_s + RETRY_S
            self.client.publish(topics.up(self.name, kind_of(self.message)), encode(self.message), 1)
        if self.client.want_write():
            self.client.loop_write()


def drive(site, devices, frames_each):
    """Returns the devices, the moment that they all began, and the worker's memory as the run went on."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with closing(open_store(site.set_up_tls().folder)) as store, store.writing() as session:
        names = [add_bridge(session, OPERATOR, f"d{index}").id for index in range(devices)]
        configs = [add_device(session, OPERATOR, site.folder, name, [name]) for name in names]
    site.serve("--no-dashboard", "--no-worker")
    script = Script(sorted(Path(sys.argv[1], "sdnet/test").glob("*.jpg")))
    worker, selector = site.worker(), selectors.DefaultSelector()
    fleet = [Device(config, script, frames_each) for config in configs]
    for device in fleet:
        selector.register(device.client.socket(), selectors.EVENT_READ, device.client)

    def listen():
        for key, _ in selector.select(0.02):
            key.data.loop_read()
            while key.fileobj.pending():
                key.data.loop_read()
            key.data.loop_write()

    while not all(device.ready for device in fleet):
        listen()
    began_s, memory_mb = time.monotonic(), []
    while any(device.left for device in fleet):
        now_s = time.monotonic()
        assert now_s < began_s + 1200, "some devices were starved"
        for device in fleet:
            device.step(now_s)
        listen()
        if now_s - began_s > len(memory_mb):
            memory_mb.append(worker.memory_mb())
        time.sleep(devices * 2e-5)  # leave the processor to the worker
    assert site.status()["frames_complete"] == devices * frames_each
    return fleet, began_s, memory_mb


def rate(site):
    fleet, began_s, _ = drive(site, 25, 32)
    took_s = max(device.completions[-1] for device in fleet) - began_s
    stored_kb = sum(path.stat().st_size for path in site.folder.path.glob("*.sqlite")) / 800e3
    print(f"rate: {800 / took_s:.1f} frames a second; {stored_kb:.0f} kB stored for each")


def fleet(site):
    devices, began_s, memory_mb = drive(site, 1000, 2)
    firsts, lasts = ([device.completions[index] - began_s for device in devices] for index in (0, -1))
    quarters = [max(memory_mb[len(memory_mb) * n // 4 : len(memory_mb) * (n + 1) // 4]) for n in range(4)]
    print(f"fleet: 1,000 devices at once, 2 frames each. Every device had its first complete by {max(firsts):.0f} s,")
    print(f"  and its last between {min(lasts):.0f} and {max(lasts):.0f} s.")
    print(f"  The worker's peak memory in each quarter of the run: {', '.join(f'{mb:.0f}' for mb in quarters)} MB")


def growth(site):
    """The stored frames have rows in every table that a frame touches, with bulk of a token size."""
    site.add_device()
    script, costs_ms = Script(), []
    with closing(open_store(site.folder)) as store:
        handler = Handler(store)

        def take():
            began_s = time.perf_counter()
            receipt = handler.handle("drone", "frame", encode(frame := script.frame()))
            assert handler.handle("drone", "evidence", encode(script.evidence(frame, receipt))).kind == "complete"
            return 1000 * (time.perf_counter() - began_s)

        take()
        for size in (10_000, 1_000_000):
            fill(store, size)
            costs_ms.append(statistics.median(take() for _ in range(400)))
    few, many = costs_ms
    print(f"growth: a frame takes {few:.1f} ms with 10,000 stored and {many:.1f} ms with 1,000,000: {many / few:.2f} ×")


def fill(store, size):
    with store.writing() as session:
        last = session.scalar(text("SELECT max(id) FROM frames"))
        kept = [
            row.name for row in session.execute(text("PRAGMA table_info(frames)")) if row.name not in ("id", "sha256")
        ]
        numbers = f"WITH RECURSIVE n(i) AS (SELECT {last + 1} UNION ALL SELECT i + 1 FROM n WHERE i < {size})"
        columns = ", ".join(f'"{name}"' for name in kept)
        for statement in (
            f"frames (id, sha256, {columns}) SELECT i, randomblob(32), {columns} FROM n, frames WHERE frames.id = 1",
            "frame_data (frame_id, signatures, overview, screened) "
            "SELECT i, zeroblob(200), zeroblob(200), zeroblob(50) FROM n",
            "evidence (frame_id, tile, audit, audited, score, signature, jpeg) "
            "SELECT i, 0, 1, 'waiting', 0.0, zeroblob(112), zeroblob(200) FROM n",
        ):
            session.execute(text(f"{numbers} INSERT INTO {statement}"))


if __name__ == "__main__":
    for part in (rate, fleet, growth):
        if part.__name__ in sys.argv or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory() as scratch, closing(Site(Path(scratch))) as installation:
                part(installation)
