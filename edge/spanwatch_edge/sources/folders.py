"""Files and folders, read once or watched."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

from spanwatch_shared.pictures.files import find_photos

_LOOK_EVERY_S = 2.0
_PAUSE_S = 30.0


class Folders:
    def __init__(self, paths: Sequence[Path], watch: bool) -> None:
        self._paths = [path.absolute() for path in paths]
        self._watch = watch
        self._ready = deque([] if watch else find_photos(paths))
        self._last_seen: dict[Path, tuple[int, ...] | None] = {}
        self._taken: dict[Path, tuple[int, ...] | None] = {}
        self._again_at_s: dict[Path, float] = {}
        self._next_look_s = -float("inf")

    @property
    def left(self) -> int:
        return len(self._ready)

    def next(self, now_s: float) -> Path | None:
        if self._watch and not self._ready and now_s >= self._next_look_s:
            self._next_look_s = now_s + _LOOK_EVERY_S
            for path in [path for path, due_s in self._again_at_s.items() if due_s <= now_s]:
                del self._again_at_s[path]
                self._taken.pop(path, None)
            self._look()
        return self._ready.popleft() if self._ready else None

    def again_later(self, path: Path, now_s: float) -> None:
        """Take a watched file once more, after a pause."""
        self._again_at_s[path] = now_s + _PAUSE_S

    def _look(self) -> None:
        """A file is taken once it is the same on two looks in a row, and again whenever it changes."""
        seen = {path: _stamp(path) for path in find_photos(self._paths)}
        self._taken = {path: stamp for path, stamp in self._taken.items() if path in seen}
        for path, stamp in seen.items():
            if self._last_seen.get(path, ()) == stamp and self._taken.get(path, ()) != stamp:
                self._taken[path] = stamp
                self._ready.append(path)
        self._last_seen = seen


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_mode, status.st_uid
