"""What is to be done about each frame, and which is next."""

import heapq
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from math import inf

from spanwatch_shared.protocol.messages import FrameKey


@dataclass
class Task:
    """What to send about a frame. With no tiles wanted and nothing to offer or report, it asks the worker."""

    offer: bool = False
    wanted: tuple[int, ...] = ()
    unchanged_at: datetime | None = None
    urgency: float = 2
    """Above any tile's score until the frame is screened: signatures go before evidence."""
    failures: int = 0
    serial: int | None = None
    key: FrameKey | None = None
    """Set for a frame that the server wishes for and that is no longer held."""


class TaskQueue:
    """Tasks by due time and urgency. One that is replaced leaves a stale heap entry, which its ticket gives away."""

    def __init__(self) -> None:
        self.tasks: dict[str, Task] = {}
        self._tickets: dict[str, int] = {}
        self._numbers = count()
        self._by_time: list[tuple[float, int, str]] = []
        self._by_urgency: list[tuple[float, int, str]] = []

    def plan(self, slot: str, task: Task, due_s: float = -inf) -> None:
        self.tasks[slot], self._tickets[slot] = task, next(self._numbers)
        heapq.heappush(self._by_time, (due_s, self._tickets[slot], slot))

    def remove(self, slot: str) -> None:
        del self.tasks[slot], self._tickets[slot]

    def take(self, now_s: float) -> str | None:
        """Take the most urgent slot that is due. It comes up again only if it is planned again."""
        while self._by_time and self._by_time[0][0] <= now_s:
            _, ticket, slot = heapq.heappop(self._by_time)
            if self._tickets.get(slot) == ticket:
                heapq.heappush(self._by_urgency, (-self.tasks[slot].urgency, ticket, slot))
        while self._by_urgency:
            _, ticket, slot = heapq.heappop(self._by_urgency)
            if self._tickets.get(slot) == ticket:
                return slot
        return None
