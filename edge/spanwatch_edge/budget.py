"""A device's daily byte budget."""

from spanwatch_edge.clock import Clock
from spanwatch_edge.spool import Spool

_SAVE_EVERY = 0.01  # of the budget: the most that a power cut can make it forget


class DailyBudget:
    def __init__(self, spool: Spool, clock: Clock, daily_bytes: float) -> None:
        self._spool, self._clock, self._daily_bytes = spool, clock, daily_bytes
        self._counted_bytes = self._unsaved_bytes = 0
        self._day_began_s = clock.elapsed_s()

    def left_bytes(self, wire_bytes: int) -> float:
        self.count(wire_bytes)
        return self._daily_bytes - self._spool.ledger.bytes_today

    def count(self, wire_bytes: int) -> None:
        """Charge the UTC day for new traffic. `wire_bytes` is the link's count since the agent started."""
        ledger, today = self._spool.ledger, self._clock.now().date().isoformat()
        # A wall clock that jumps must not buy a new day. The server's clock does, and so does a day's wait.
        believed = self._clock.checked or not self._counted_bytes
        if (today != ledger.day and believed) or self._clock.elapsed_s() - self._day_began_s > 86_400:
            ledger.day, ledger.bytes_today, self._day_began_s = today, 0, self._clock.elapsed_s()
        spent, self._counted_bytes = wire_bytes - self._counted_bytes, wire_bytes
        ledger.bytes_today += spent
        self._unsaved_bytes += spent
        if self._unsaved_bytes > _SAVE_EVERY * self._daily_bytes:
            self._unsaved_bytes = 0
            self._spool.save_ledger()
