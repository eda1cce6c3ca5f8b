"""What the agent asks of anything that gives it pictures. No call waits."""

import threading
from typing import Protocol

from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption


class Source(Protocol):
    caption: Caption
    wake: threading.Event
    """To be set when a shot is ready."""

    @property
    def left(self) -> int:
        """How much a single run has still to read."""

    def next(self, now_s: float) -> Shot | None: ...

    def taken(self, shot: Shot, now_s: float) -> None:
        """Note that the shot is safe in the spool, or need not be."""

    def failed(self, shot: Shot, now_s: float) -> bool:
        """Note that a shot failed, and say whether to report it: not if the source will quietly try again."""

    def close(self) -> None: ...
