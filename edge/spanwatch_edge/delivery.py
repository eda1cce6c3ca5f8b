"""The edge's side of the protocol: what to send next, and what each reply means. No socket, and no waiting.

One message about a frame is under way at a time. Its receipt says what the next one must be, so a lost or
repeated message costs a retry and nothing else.
"""

import heapq
import logging
import os
import random
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from itertools import count
from math import inf

from msgspec.structs import replace

from spanwatch_edge.clock import Clock
from spanwatch_edge.pixels import Pixels
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_shared.console import one_line
from spanwatch_shared.protocol.messages import (
    AboutFrame,
    Answer,
    Down,
    Evidence,
    FrameKey,
    Heartbeat,
    Loss,
    Receipt,
    Up,
    encode,
)

log = logging.getLogger(__name__)

WINDOW = 4
EVIDENCE_BYTES = 64_000
"""A message is filled to about this, so that it crosses a slow link well within the keep-alive time."""
_TRIES = 32


@dataclass(frozen=True)
class Pace:
    first_timeout_s: float = 10
    first_backoff_s: float = 2
    longest_wait_s: float = 300
    heartbeat_s: float = 60


@dataclass
class _Task:
    """What to do next about one frame. With no tiles wanted and nothing to offer, it asks the worker."""

    offer: bool = False
    wanted: tuple[int, ...] = ()
    urgency: float = 2
    """Above any tile's score until the frame is screened: signatures go before evidence."""
    due_s: float = -inf
    failures: int = 0
    serial: int | None = None
    key: FrameKey | None = None
    """Set for a frame that the server wishes for and that is no longer held."""


class Delivery:
    def __init__(self, spool: Spool, clock: Clock, recipe: str, pace: Pace) -> None:
        self._spool, self._clock, self._recipe, self._pace = spool, clock, recipe, pace
        self._tasks = {slot: _Task() for slot in spool.slots("waiting")}
        self._under_way: dict[str, _Task] = {}
        self._serials = count(random.getrandbits(40))  # a reply to an earlier run must not match
        self._heartbeat: Heartbeat | None = None
        self._heartbeat_due_s = -inf
        self._unanswered_heartbeats = 0
        self._pixels = Pixels(spool)
        self._last_reason: str | None = None
        self.completed = 0
        self.answered_at_s: float | None = None

    @property
    def backlog(self) -> int:
        return len(self._tasks)

    @property
    def settled(self) -> bool:
        """Nothing is left to deliver, and the server has heard of every loss."""
        return not self._tasks and not self._spool.losses and self._heartbeat is None and self._clock.checked

    def offer(self, slot: str, maybe_known: bool = False) -> None:
        """Deliver a frame that was just spooled. One that the server may well have is asked about first."""
        self._under_way.pop(slot, None)
        self._tasks[slot] = _Task(offer=not maybe_known)

    def ask(self, slot: str) -> None:
        """Make sure that the server has a frame which was dealt with before."""
        if slot not in self._tasks:
            self._spool.move(slot, "waiting")
            self._tasks[slot] = _Task()

    def report_now(self) -> None:
        self._heartbeat_due_s = -inf

    def reconnected(self) -> None:
        """Replies that were under way are lost with the old connection."""
        for task in self._under_way.values():
            task.due_s = -inf
        self.report_now()

    def next_message(self, most_bytes: float = inf) -> Up | None:
        """`most_bytes` is what the daily budget still allows. A larger message waits, and others go ahead."""
        now_s = self._clock.elapsed_s()
        for slot, task in list(self._under_way.items()):
            if now_s >= task.due_s:
                del self._under_way[slot]
                task.failures += 1
        if now_s >= self._heartbeat_due_s:
            return self._beat(now_s)
        # No bytes are spent on frames until a worker has answered, and told the time.
        if not self._clock.checked or len(self._under_way) >= WINDOW:
            return None
        due = ((slot, task) for slot, task in self._tasks.items() if task.due_s <= now_s)
        for slot, task in heapq.nlargest(_TRIES, due, key=lambda item: item[1].urgency):
            task.serial = next(self._serials)
            if not (message := self._message(slot, task, task.serial, most_bytes)):
                del self._tasks[slot]
            elif len(encode(message)) > most_bytes:
                task.due_s = now_s + self._pace.longest_wait_s
                self._explain("too little of the daily byte budget is left for the next message")
            else:
                # Unless a receipt says otherwise, the next message only asks: this one may well have arrived.
                task.offer, task.wanted = False, ()
                task.due_s = now_s + self._wait_s(self._pace.first_timeout_s, task.failures)
                self._under_way[slot] = task
                return message
        return None

    def hold(self) -> None:
        """Call while the link is still pushing earlier messages out: no reply to them can be overdue yet."""
        earliest_s = self._clock.elapsed_s() + self._pace.first_timeout_s
        for task in self._under_way.values():
            task.due_s = max(task.due_s, earliest_s)

    def receive(self, reply: Down) -> None:
        if isinstance(reply, Answer):
            self._receive_answer(reply)
        elif reply.key and (task := self._tasks.get(slot := slot_of(reply.key))) and task.serial == reply.serial:
            self._under_way.pop(slot, None)
            task.serial = None
            self._note_epoch(reply.epoch)
            self._receive_receipt(slot, task, reply)
        elif not reply.key:
            self._explain(reply.reason)

    def _receive_receipt(self, slot: str, task: _Task, receipt: Receipt) -> None:
        now_s = self._clock.elapsed_s()
        if receipt.kind == "later":
            task.due_s = now_s + self._wait_s(self._pace.first_backoff_s, task.failures)
            task.failures += 1
            self._explain(receipt.reason)
            return
        self.answered_at_s, self._last_reason = now_s, None
        if receipt.kind == "wanted":
            self._tasks[slot] = _Task(wanted=receipt.tiles, urgency=receipt.urgency, key=task.key)
            return
        if receipt.kind == "unknown" and not task.key:
            # `failures` is kept, or a frame that is always put off would be offered at full speed.
            task.offer, task.due_s = True, now_s
            return
        del self._tasks[slot]
        if receipt.kind == "complete" and self._spool.state(slot):
            self._spool.move(slot, "complete")
            self.completed += 1
        elif receipt.kind == "rejected" and (record := self._spool.record(slot)):
            log.error("%s: rejected: %s", one_line(record.frame.name), one_line(receipt.reason or ""))
            self._spool.losses.add(Loss(record.frame.key.sha256, record.frame.name, "rejected"))
            self._spool.move(slot, "rejected")

    def _receive_answer(self, answer: Answer) -> None:
        if not self._heartbeat or answer.serial != self._heartbeat.serial:
            return
        self._spool.losses.reported(self._heartbeat.losses)
        self._heartbeat, self._unanswered_heartbeats = None, 0
        self._clock.check(answer.time)
        self.answered_at_s = self._clock.elapsed_s()
        self._heartbeat_due_s = self.answered_at_s + (0 if self._spool.losses else self._pace.heartbeat_s)
        self._note_epoch(answer.epoch)
        for key in answer.wishes:
            if self._spool.state(slot := slot_of(key)) is None:
                self._tasks.setdefault(slot, _Task(key=key))
            else:
                self.ask(slot)

    def _note_epoch(self, epoch: str | None) -> None:
        if epoch and epoch != self._spool.ledger.epoch:
            if held := self._spool.slots("complete"):
                log.info("the server's store was restored: offering again the %d frames still held", len(held))
            for slot in held:
                self.ask(slot)
            self._spool.ledger.epoch = epoch  # only now, so that a crash above starts over
            self._spool.save_ledger()

    def _beat(self, now_s: float) -> Heartbeat:
        if unanswered := self._heartbeat:
            self._unanswered_heartbeats += 1
            self._explain(self._last_reason or "no worker is answering")
        wait_s = self._wait_s(self._pace.first_timeout_s, self._unanswered_heartbeats)
        self._heartbeat_due_s = now_s + min(wait_s, self._pace.heartbeat_s)
        self._heartbeat = Heartbeat(
            serial=unanswered.serial if unanswered else next(self._serials),  # so that a late answer still counts
            version=version("spanwatch"),
            recipe=self._recipe,
            backlog=self.backlog,
            trimmed=self._spool.ledger.trimmed,
            losses=unanswered.losses if unanswered else self._spool.losses.unreported(),
        )
        return self._heartbeat

    def _message(self, slot: str, task: _Task, serial: int, most_bytes: float) -> AboutFrame | None:
        if not (record := self._spool.record(slot)):
            return Evidence(key=task.key, serial=serial, gone=task.wanted) if task.key else None
        if task.offer:
            if record.boot != self._clock.boot:
                return replace(record.frame, serial=serial)
            # Whatever the wall clock said then, the frame's age is known, and by now so is the server's time.
            read_at = self._clock.now() - timedelta(seconds=self._clock.elapsed_s() - record.elapsed_s)
            return replace(record.frame, serial=serial, read_at=read_at, clock_checked=True)
        if task.wanted and (tiles := self._pixels.take(record, task.wanted, min(EVIDENCE_BYTES, most_bytes / 2))):
            return Evidence(key=record.frame.key, serial=serial, tiles=tiles)
        has_pixels = not task.wanted and (self._spool.has_pixels(slot) or os.path.exists(record.source))  # noqa: PTH110
        return Evidence(key=record.frame.key, serial=serial, gone=task.wanted, has_pixels=has_pixels)

    def _wait_s(self, first_s: float, failures: int) -> float:
        return min(first_s * 2.0 ** min(failures, 16), self._pace.longest_wait_s) * random.uniform(1, 1.25)

    def _explain(self, reason: str | None) -> None:
        if reason and reason != self._last_reason:
            log.warning("waiting: %s", one_line(reason))
        self._last_reason = reason
