"""A camera that is asked for a picture on a schedule."""

import random
import re
import threading
from math import inf
from pathlib import Path

from spanwatch_edge.clock import Clock
from spanwatch_edge.sources.address import Address
from spanwatch_edge.sources.capture import Capture
from spanwatch_edge.views import Views, key_of
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from spanwatch_shared.protocol.views import EVERY_S

_FIRST_BACKOFF_S, _LONGEST_BACKOFF_S = 2.0, 300.0


class Camera:
    def __init__(
        self, address: Address, caption: Caption, every_s: float | None, views: Views, clock: Clock, once: bool
    ) -> None:
        """Schedule a camera. The view's own schedule, which is set on the server, goes before `every_s`."""
        self.address, self.caption, self.wake = address, caption, threading.Event()
        self._every_s, self._views, self._clock, self._once = every_s, views, clock, once
        self._capture: Capture | None = None
        self._shot: Shot | None = None
        self._began_s = self._retry_at_s = -inf
        self._failures = 0

    @property
    def left(self) -> int:
        return int(self._once and (self._began_s == -inf or self._capture is not None))

    def next(self, now_s: float) -> Shot | None:
        if self._capture:
            if shot := self._shot:
                self._shot = None
            return shot
        if self.left or (not self._once and now_s >= self._due_s):
            self._began_s, self._capture = now_s, Capture(self.address)
            threading.Thread(target=self._take, args=[self._capture], daemon=True).start()
        return None

    def taken(self, shot: Shot, now_s: float) -> None:
        self._capture, self._failures = None, 0

    def failed(self, shot: Shot, now_s: float) -> bool:
        wait_s = min(_FIRST_BACKOFF_S * 2.0 ** min(self._failures, 16), _LONGEST_BACKOFF_S) * random.uniform(1, 1.25)
        self._capture, self._failures, self._retry_at_s = None, self._failures + 1, now_s + wait_s
        return True

    def close(self) -> None:
        if self._capture:
            self._capture.stop()

    @property
    def _due_s(self) -> float:
        if self._failures:
            return self._retry_at_s
        return self._began_s + (self._views.settings(key_of(self.caption)).every_s or self._every_s or EVERY_S)

    def _take(self, capture: Capture) -> None:
        try:
            made: bytes | UnreadableError = capture.take()
        except (UnreadableError, OSError) as error:
            made = UnreadableError(str(error))
        view = re.sub(r"\W+", "-", self.caption.view or "camera")
        self._shot = Shot(Path(f"{view}-{self._clock.now():%Y%m%dT%H%M%SZ}.jpg"), made=made)
        self.wake.set()
