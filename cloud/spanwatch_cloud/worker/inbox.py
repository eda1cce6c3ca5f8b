"""Messages that wait for the worker: bounded, and taken from each device in turn."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

_MAX_BYTES = 128 * 2**20
_MAX_PER_DEVICE = 12
_BURST_S = 4
_OVERHEAD_BYTES = 500


class Letter(NamedTuple):
    device: str
    kind: str
    payload: bytes


class Inbox:
    def __init__(self, messages_per_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._interval_s, self._clock = 1 / messages_per_s, clock
        self._queues: dict[str, deque[Letter]] = {}
        self._paid_until_s: dict[str, float] = {}
        self._bytes = 0
        self._changed = threading.Condition()

    def __len__(self) -> int:
        with self._changed:
            return sum(map(len, self._queues.values()))

    def put(self, letter: Letter) -> str | None:
        """Returns the reason if it is not taken."""
        with self._changed:
            now_s = self._clock()
            paid_until_s = max(self._paid_until_s.get(letter.device, now_s), now_s)
            waiting = len(self._queues.get(letter.device, ()))
            if paid_until_s - now_s >= _BURST_S:
                return "past the limit of messages a second"
            # The second half of the room is for devices with nothing waiting, so that busy ones cannot shut them out.
            if waiting >= _MAX_PER_DEVICE or self._bytes > (_MAX_BYTES / 2 if waiting else _MAX_BYTES):
                return "the worker is busy"
            self._paid_until_s[letter.device] = paid_until_s + self._interval_s
            self._queues.setdefault(letter.device, deque()).append(letter)
            self._bytes += len(letter.payload) + _OVERHEAD_BYTES
            self._changed.notify()
            return None

    def take(self, timeout_s: float) -> Letter | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._queues, timeout_s):
                return None
            queue = self._queues.pop(next(iter(self._queues)))
            letter = queue.popleft()
            if queue:
                self._queues[letter.device] = queue
            self._bytes -= len(letter.payload) + _OVERHEAD_BYTES
            return letter
