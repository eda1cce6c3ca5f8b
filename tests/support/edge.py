"""The edge's parts, driven by hand."""

from datetime import UTC, datetime

from spanwatch_edge.clock import Clock
from spanwatch_edge.records import Record
from spanwatch_edge.spool import slot_of
from spanwatch_shared.protocol.frames import Caption
from tests.support.photos import frame, jpeg


class FakeClock(Clock):
    def __init__(self):
        super().__init__()
        self.boot, self.seconds, self.wall_time = "boot", 1000.0, datetime(2026, 6, 1, tzinfo=UTC)

    def elapsed_s(self):
        return self.seconds

    def wall(self):
        return self.wall_time


def record(seed=0, cracks=1, source=b"/nowhere"):
    return Record(frame(seed, cracks), source, "boot", 1000.0, Caption("B1"))


def spool_photo(spool, seed=0, cracks=1, sacrifice=True):
    added = record(seed, cracks)
    return slot_of(added.frame.key) if spool.add(added, jpeg(seed, cracks), sacrifice) else None
