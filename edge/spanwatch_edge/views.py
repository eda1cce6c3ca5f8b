"""What the device knows of the views that it has pictures of."""

import hashlib
import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec

from spanwatch_edge.records import DamagedError, ViewMemory, pack, unpack
from spanwatch_shared.console import count, one_line
from spanwatch_shared.private_files import make_private_folder, write_private
from spanwatch_shared.protocol.frames import Caption
from spanwatch_shared.protocol.messages import MAX_VIEWS, ViewKey, ViewReport
from spanwatch_shared.protocol.views import ViewSettings

log = logging.getLogger(__name__)


def key_of(caption: Caption) -> ViewKey | None:
    return ViewKey(caption.bridge, caption.view) if caption.view else None


class Views:
    """Settings are kept on disk, but only those that the server gave on this connection allow an upload."""

    def __init__(self, folder: Path) -> None:
        self._folder = make_private_folder(folder)
        self._memories: dict[ViewKey, ViewMemory] = {}
        self._in_use: dict[ViewKey, None] = {}
        self._watched: set[ViewKey] = set()
        self._briefed: set[ViewKey] = set()
        self._told: dict[ViewKey, int] = {}

    def memory(self, key: ViewKey) -> ViewMemory:
        if key not in self._memories:
            try:
                self._memories[key] = unpack(self._path(key).read_bytes(), ViewMemory)
            except (OSError, DamagedError):
                self._memories[key] = ViewMemory()
        return self._memories[key]

    def save(self, key: ViewKey) -> None:
        try:
            write_private(self._path(key), pack(self.memory(key)))
        except OSError as error:  # forgetting costs one frame sent in full
            log.warning("%s: %s", self._folder, error.strerror)

    def settings(self, key: ViewKey | None) -> ViewSettings:
        return self.memory(key).settings if key else ViewSettings()

    def use(self, key: ViewKey, watched: bool = False) -> bool:
        """Name it in heartbeats from now on. True if it was not named so far."""
        new, self._in_use[key] = key not in self._in_use, None
        if watched:
            self._watched.add(key)
        if len(self._in_use) > MAX_VIEWS:
            del self._in_use[oldest := next(each for each in self._in_use if each not in self._watched)]
            self._briefed.discard(oldest)
        return new

    def is_briefed(self, key: ViewKey) -> bool:
        return key in self._briefed

    def reports(self) -> tuple[ViewReport, ...]:
        return tuple(
            ViewReport(key, memory.settings.digest, *((memory.state, memory.detail) if key in self._watched else ()))
            for key in self._in_use
            for memory in [self.memory(key)]
        )

    def brief(self, asked: Iterable[ViewReport], changes: Iterable[tuple[ViewKey, ViewSettings]]) -> None:
        for key, settings in changes:
            self.memory(key).settings = settings
            self.save(key)
        for key in (report.key for report in asked if report.key in self._in_use):
            self._briefed.add(key)
            if self._told.get(key) != (masks := len(self.settings(key).masks)):
                self._told[key] = masks
                log.info("view %s has %s", one_line(key.name), count(masks, "mask"))

    def disconnected(self) -> None:
        self._briefed.clear()

    def _path(self, key: ViewKey) -> Path:
        return self._folder / hashlib.sha256(msgspec.msgpack.encode(key)).hexdigest()[:32]
