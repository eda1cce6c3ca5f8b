"""The photos that were last decoded. If the server asks for their tiles soon, none is decoded twice."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace

from spanwatch_shared.pictures.photos import Photo

_MOST_PIXELS, _MOST_PHOTOS = 51_000_000, 8
_PATIENCE_S, _IMPATIENT_FOR_S = 2.0, 120.0


class Decoded:
    def __init__(self) -> None:
        self._held, self._lock = OrderedDict[str, Photo](), threading.Lock()
        self._full_since_s: float | None = None
        self._impatient_until_s = 0.0

    def put(self, slot: str, photo: Photo) -> None:
        with self._lock:
            self._held[slot] = replace(photo, content=b"")
            while self._held and not self._fits(0):
                self._held.popitem(last=False)

    def get(self, slot: str) -> Photo | None:
        return self._held.get(slot)

    def keep_only(self, is_awaited: Callable[[str], bool]) -> None:
        with self._lock:
            self._held = OrderedDict((slot, photo) for slot, photo in self._held.items() if is_awaited(slot))

    def is_worth_waiting(self, coming: int) -> bool:
        """Tell whether to let the server catch up before so many more photos are held. Never long on a slow link."""
        now_s = time.monotonic()
        with self._lock:
            if not self._held or self._fits(coming) or now_s < self._impatient_until_s:
                self._full_since_s = None
                return False
        self._full_since_s = self._full_since_s or now_s
        if now_s - self._full_since_s > _PATIENCE_S:
            self._impatient_until_s = now_s + _IMPATIENT_FOR_S
        return True

    def _fits(self, more: int) -> bool:
        sizes = [each.gray.size for each in self._held.values()]
        return sum(sizes) + more * sizes[-1] <= _MOST_PIXELS and len(sizes) + more <= _MOST_PHOTOS
