"""The fault run: many agents deliver through Mosquitto while everything breaks, and every frame is accounted for.

    python -m tests.benchmarks.faults [--database sqlite|postgresql] [--frames 5000] [--seed 1] [--data DATA]

It runs in network and mount namespaces of its own, to drop real packets and fill a real disk, so it needs root,
nftables and iproute2. The seed fixes the photos and the faults' order and moments.
"""

import argparse
import hashlib
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from pathlib import Path

from sqlalchemy import select

from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import FrameRow, LossRow
from spanwatch_cloud.synthetic.concrete import as_jpeg, draw_concrete
from tests.benchmarks.links import Relay, lose_packets
from tests.support.services import Postgres, require, wait_for
from tests.support.site import Site

FULL_DISK, DAMAGED = "a0", "a1"  # the only agents that may give anything up


class Run:
    def __init__(self, options, root, cleanup):
        self.options, self.root, self.rng = options, root, random.Random(options.seed)
        self.postgres = cleanup.enter_context(closing(Postgres())) if options.database == "postgresql" else None
        self.site = Site(root / "site", database_url=self.postgres and self.postgres.new_database())
        self.relay = Relay(self.site.folder.settings().broker_port)
        self.site.set_up_tls("--public-mqtt-port", self.relay.port)
        self.names = [f"a{index}" for index in range(options.agents)]
        for name in self.names:
            self.site.add_device(name)
            self.card(name).mkdir(parents=True)
            self.spool(name).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", self.spool(FULL_DISK)], check=True)
        cleanup.callback(subprocess.run, ["umount", "-l", self.spool(FULL_DISK)])
        cleanup.callback(self.site.close)
        self.photos = self.draw_photos()
        self.server = self.site.serve("--no-dashboard", "--no-worker")
        self.workers = [self.site.worker() for _ in range(2)]
        self.agents = {name: self.start_agent(name) for name in self.names}
        self.faults, self.began = Counter(), datetime.now(UTC) - timedelta(minutes=2)

    def card(self, name):
        return self.root / "cards" / name

    def spool(self, name):
        return self.site.root / f"{name}.toml.spool"

    def draw_photos(self):
        (folder := self.root / "photos").mkdir()
        for index in range(self.options.frames):
            gray = draw_concrete(1_000_000 * self.options.seed + index, 512, 512, int(index % 5 < 2))
            (folder / f"{index:05}.jpg").write_bytes(as_jpeg(gray))
        real = sorted(self.options.data.glob("sdnet/test/*.jpg")) if self.options.data else []
        for number, path in enumerate(real):
            shutil.copyfile(path, folder / f"{number * self.options.frames // len(real):05}.jpg")
        return sorted(folder.iterdir())

    def start_agent(self, name):
        options = ("--config", self.site.root / f"{name}.toml", "--spool", self.spool(name))
        return self.site.start("tests.benchmarks.hasty_agent", "run", self.card(name), *options)

    def start_cloud(self, *arguments):
        return self.site.start("spanwatch_cloud", *arguments, "--data", self.site.folder.path)

    def feed(self):
        """Photos appear on the cards all through the run."""
        for index, photo in enumerate(self.photos):
            (self.card(self.names[index % len(self.names)]) / photo.name).hardlink_to(photo)
            time.sleep(self.options.seconds / len(self.photos))

    def revive(self):
        """What a service manager would do."""
        if self.server.popen.poll() is not None:
            self.server = self.start_cloud("serve", "--no-dashboard", "--no-worker")
        self.workers = [each if each.popen.poll() is None else self.start_cloud("worker") for each in self.workers]
        for name, agent in self.agents.items():
            if agent.popen.poll() is not None:
                self.agents[name] = self.start_agent(name)

    # Each fault is a generator, which yields the seconds for which it lasts before it goes on.

    def kill_agent(self):
        self.agents[self.rng.choice(self.names)].kill()
        yield 0

    def kill_worker(self):
        self.rng.choice(self.workers).kill()
        yield 0

    def kill_broker(self):
        """It has no persistence, so it loses all its state too."""
        with suppress(OSError):
            for pid in self.server.children():
                os.kill(pid, signal.SIGKILL)
        yield 0

    def kill_server(self):
        self.server.kill()
        yield 0

    def cut_links(self):
        self.relay.down = True
        self.relay.cut()
        yield 2
        self.relay.down = False

    def lose_packets(self):
        lose_packets(require("nft"), self.relay.port, 10)
        yield self.options.seconds / 5
        lose_packets(require("nft"), self.relay.port, 0)

    def stop_database(self):
        if self.postgres:
            self.postgres.crash()
            yield self.options.outage
            self.postgres.start()
        else:
            with closing(sqlite3.connect(self.site.folder.database_file, timeout=60)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
                yield self.options.outage

    def fill_disk(self):
        filler = self.spool(FULL_DISK) / "filler"
        with filler.open("wb", buffering=0) as file:
            for _ in range(self.options.seconds):  # again and again, as the agent frees what it can
                with suppress(OSError):
                    while file.write(bytes(65_536)):
                        pass
                yield 0.2
        filler.unlink()

    def cut_spool_file(self):
        """The photo leaves the card too, or the agent would simply read it again."""
        while True:
            self.agents[DAMAGED].popen.send_signal(signal.SIGSTOP)
            if waiting := sorted(self.spool(DAMAGED).glob("waiting/[0-9a-f]*")):
                break
            self.agents[DAMAGED].popen.send_signal(signal.SIGCONT)
            yield 0.01
        self.agents[DAMAGED].kill()
        os.truncate(waiting[0], waiting[0].stat().st_size // 2)
        for photo in self.card(DAMAGED).iterdir():
            if waiting[0].name.startswith(hashlib.sha256(photo.read_bytes()).hexdigest()):
                photo.unlink()

    def jump_clock(self):
        days = self.rng.choice([-20_000, -3, 400])
        (self.site.root / f"{self.rng.choice(self.names)}.toml.days").write_text(str(days))
        yield 0

    def break_things(self):
        often = [self.kill_agent] * 4 + [self.kill_worker] * 2 + [self.kill_broker, self.cut_links, self.jump_clock]
        once = [self.kill_server, self.lose_packets, self.stop_database, self.fill_disk, self.cut_spool_file]
        seconds, start = self.options.seconds, time.monotonic()
        plan = [(self.rng.uniform(2, seconds), fault) for fault in often * max(1, seconds // 30)]
        plan += [(self.rng.uniform(3, 0.6 * seconds), fault) for fault in once]
        self.faults.update(fault.__name__ for _, fault in plan)
        pending = [(start + moment, fault()) for moment, fault in plan]
        while pending:
            pending.sort(key=lambda item: item[0])
            due, fault = pending.pop(0)
            time.sleep(max(0, due - time.monotonic()))
            assert time.monotonic() < start + 3 * seconds + 120, f"{fault} never found its moment"
            if (lasts_s := next(fault, None)) is not None:
                pending.append((time.monotonic() + lasts_s, fault))
            self.revive()

    def read_store(self):
        with closing(open_store(self.site.folder)) as store, store.reading() as session:
            return session.scalars(select(FrameRow)).all(), session.scalars(select(LossRow)).all()

    def settled(self):
        self.revive()
        time.sleep(2)
        frames, losses = self.read_store()
        accounted = {row.sha256 for row in (*frames, *losses)}
        waiting = any(any(self.spool(name).glob("waiting/*")) for name in self.names)
        return len(accounted) >= len(self.photos) and all(frame.complete for frame in frames) and not waiting

    def account(self):
        frames, losses = self.read_store()
        whole = {frame.sha256 for frame in frames if frame.complete and not frame.unverified}
        given_up = {loss.sha256 for loss in losses}
        assert len(frames) == len({frame.sha256 for frame in frames}), "a frame is stored twice"
        assert whole | given_up == {hashlib.sha256(photo.read_bytes()).digest() for photo in self.photos}
        assert not whole & given_up, "a frame is both stored and given up"
        assert all(
            loss.device == FULL_DISK or (loss.device, loss.cause) == (DAMAGED, "frame-damaged") for loss in losses
        )
        assert self.site.status()["quarantined"] == 0
        wrong = [frame.read_at for frame in frames if not self.began <= frame.read_at <= datetime.now(UTC)]
        assert len(wrong) <= sum(frame.time_doubtful for frame in frames), wrong

        (quiet := Site(self.root / "quiet")).run("import", self.root / "photos", "--bridge", "B1")
        found, expected = (
            [each for each in site.cracks() if bytes.fromhex(each["seen"][0]["sha256"]) in whole]
            for site in (self.site, quiet)
        )
        assert found == expected != [], [pair for pair in zip_longest(found, expected) if pair[0] != pair[1]][:2]
        print(f"faults: {dict(self.faults)}")
        print(f"{len(self.photos)} frames: {len(whole)} stored once and complete, given up: ", end="")
        print(dict(Counter(loss.cause for loss in losses)) or "none")
        print(f"{len(found)} findings, equal to those of a quiet run")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    for name, default in {"frames": 5000, "agents": 20, "seconds": 240, "outage": 60, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--data", type=Path, help="the real photos, of which the SDNET test photos join the drawn ones")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--isolated"]
        os.execv(require("unshare"), ["unshare", "--net", "--mount", *again])
    subprocess.run([require("ip"), "link", "set", "lo", "up", "mtu", "1500"], check=True)
    with ExitStack() as cleanup:
        run = Run(options, Path(cleanup.enter_context(tempfile.TemporaryDirectory())), cleanup)
        try:
            (feeding := threading.Thread(target=run.feed)).start()
            run.break_things()
            feeding.join()
            wait_for(run.settled, 120 + 3 * options.seconds)
            for agent in run.agents.values():
                agent.stop()
            run.account()
            assert not [log for log in run.site.root.glob("*.log") if "Traceback" in log.read_text()]
        except AssertionError:
            for log in sorted(run.site.root.glob("*.log")):
                print(f"--- {log.name}\n{log.read_text()[-1500:]}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
