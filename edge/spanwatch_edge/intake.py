"""Read and sign photos on other threads, and put them in the spool."""

import hashlib
import logging
import os
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from spanwatch_edge.clock import Clock
from spanwatch_edge.delivery import Delivery
from spanwatch_edge.memory import decode_in_turn
from spanwatch_edge.records import Record
from spanwatch_edge.sources.folders import Folders
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.parallel import cores
from spanwatch_shared.pictures.photos import printable, read_content
from spanwatch_shared.protocol.frames import describe
from spanwatch_shared.protocol.messages import Frame, FrameKey
from spanwatch_shared.signatures.crack_hash import CrackHasher

log = logging.getLogger(__name__)

_MAX_THREADS = 2  # beside the one that cuts evidence; each holds a decoded photo, and boards have little memory


@dataclass(frozen=True)
class Job:
    """What the agent reads, and what it says about each photo."""

    source: Folders
    hasher: CrackHasher
    bridge: str
    view: str | None
    mm_per_px: float | None
    once: bool


class Intake:
    def __init__(self, job: Job, spool: Spool, clock: Clock, wake: threading.Event) -> None:
        self._job, self._source = job, job.source
        self._spool, self._clock, self._wake = spool, clock, wake
        self._threads = min(cores(), _MAX_THREADS)
        self._pool = ThreadPoolExecutor(self._threads)
        self._reading: deque[tuple[Path, Future[tuple[Record, bytes] | str]]] = deque()
        self.failed = 0

    @property
    def left(self) -> int:
        return self._source.left + len(self._reading)

    def step(self, delivery: Delivery, sacrifice: bool) -> None:
        """Without `sacrifice`, photos stay where they are until the spool has room."""
        while self._reading and self._reading[0][1].done() and self._take(*self._reading[0], delivery, sacrifice):
            self._reading.popleft()
        while not sacrifice and self._spool.unheld_sources:  # what was given up may still be in its folder
            self._source.again_later(self._spool.unheld_sources.pop(), self._clock.elapsed_s())
        while len(self._reading) < self._threads and (path := self._source.next(self._clock.elapsed_s())):
            reading = self._pool.submit(self._read, path)
            reading.add_done_callback(lambda _: self._wake.set())
            self._reading.append((path, reading))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _read(self, path: Path, afresh: bool = False) -> tuple[Record, bytes] | str:
        """The record and the photo's bytes, or only the slot of a photo that the spool knows."""
        content = read_content(path)
        slot = slot_of(FrameKey(self._job.bridge, hashlib.sha256(content).digest()))
        state = self._spool.state(slot)
        if not afresh and (state == "complete" or (state == "waiting" and self._spool.has_pixels(slot))):
            return slot
        job = self._job
        frame = describe(decode_in_turn(printable(path.name), content), job.hasher, job.bridge, job.view, job.mm_per_px)
        frame = replace(frame, read_at=self._clock.now(), clock_checked=self._clock.checked)
        return Record(frame, os.fsencode(path.absolute()), self._clock.boot, self._clock.elapsed_s()), content

    def _take(
        self, path: Path, reading: Future[tuple[Record, bytes] | str], delivery: Delivery, sacrifice: bool
    ) -> bool:
        try:
            result = reading.result()
        except Exception as error:  # one photo must never stop the others
            cause = error if isinstance(error, UnreadableError) else repr(error)
            log.error("%s: %s", one_line(str(path)), cause)
            self.failed += 1
            return True
        if isinstance(result, str):
            held = self._spool.record(result)
            if held and self._as_told(held.frame) == held.frame:
                delivery.ask(result)
            else:
                self._reading.append((path, self._pool.submit(self._read, path, afresh=True)))
            return True
        record, content = result
        if held := self._spool.record(slot := slot_of(record.frame.key)):
            told = self._as_told(held.frame)
            record = replace(record, frame=replace(record.frame, view=told.view, mm_per_px=told.mm_per_px))
        if not self._spool.add(record, content, sacrifice):
            return False
        if record.frame.unusable:
            log.warning("%s: not inspected: %s", one_line(str(path)), record.frame.unusable)
        if self._spool.state(slot):
            # A spool that has had to forget delivered frames cannot tell whether this is one of them.
            delivery.offer(slot, maybe_known=not held and self._spool.ledger.trimmed > 0)
        return True

    def _as_told(self, frame: Frame) -> Frame:
        """What this run does not say about a photo stays as an earlier run said it."""
        return replace(frame, view=self._job.view or frame.view, mm_per_px=self._job.mm_per_px or frame.mm_per_px)
