"""Files and folders, read once or watched."""

import hashlib
import os
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Sequence
from math import inf
from pathlib import Path

from spanwatch_edge.sources.journal import MARK_BYTES, Journal
from spanwatch_shared.pictures.files import find_photos, is_video
from spanwatch_shared.pictures.shots import Shot, shots_in
from spanwatch_shared.pictures.subtitles import subtitles_of
from spanwatch_shared.pictures.video_clock import VideoClock
from spanwatch_shared.protocol.frames import Caption

_LOOK_EVERY_S = 2.0
_PAUSE_S = 30.0
_WRITING_S, _WRITING_ONCE_S = 30.0, 3.0  # a file that changed this lately may only be unfinished
_SUBTITLES_S = 120.0


class Folders:
    def __init__(
        self,
        paths: Sequence[Path],
        caption: Caption,
        journal: Journal | None,
        watch: bool,
        video_clock: VideoClock | None = None,
    ) -> None:
        """Read or watch these paths, passing over the files in the journal."""
        self._watch, self._video_clock = watch, video_clock
        self.caption, self._journal, self.wake = caption, journal, threading.Event()
        self._paths = [path.absolute() for path in paths]
        self.found = [] if watch else find_photos(paths, videos=True)
        self._seen: dict[Path, tuple[bytes, float]] = {}
        """Each file's mark, and since when it has had it."""
        self._tried = {path: self._mark(path) for path in self.found}
        self._ready = deque(path for path, mark in self._tried.items() if journal is None or mark not in journal)
        self._again_at_s: dict[Path, float] = {}
        self._unfinished: Counter[Path] = Counter()
        self._spoilt: set[Path] = set()
        self._video: tuple[Path, queue.Queue[Shot | None]] | None = None
        self._next_look_s = -inf

    @property
    def left(self) -> int:
        return len(self._ready) + len(self._again_at_s) + bool(self._video)

    def next(self, now_s: float) -> Shot | None:
        if self._video:
            return self._next_still(*self._video, now_s)
        if not self._ready and now_s >= self._next_look_s:
            self._look(now_s)
        if not self._ready:
            return None
        self._unfinished[path := self._ready.popleft()] += 1
        if not is_video(path):
            return Shot(path)
        self._video = path, queue.Queue(1)
        threading.Thread(target=self._read_video, args=self._video, daemon=True).start()
        return None

    def taken(self, shot: Shot, now_s: float) -> None:
        self._unfinished[path := shot.path] -= 1
        if self._unfinished[path]:
            return
        del self._unfinished[path]
        if path in self._spoilt:
            self._spoilt.remove(path)
        elif self._journal is not None and path in self._tried:
            self._journal.add(self._tried[path])

    def failed(self, shot: Shot, now_s: float) -> bool:
        self._spoilt.add(path := shot.path)
        self.taken(shot, now_s)
        if self._watch:
            wait_s = self._seen.get(path, (b"", -inf))[1] + _WRITING_S - now_s
        else:
            wait_s = _WRITING_ONCE_S - _age_s(path)
        if wait_s > 0:
            self._again_at_s[path] = now_s + wait_s
        return wait_s <= 0

    def take_again(self, paths: Collection[Path] | None, now_s: float) -> None:
        """After a pause, take these watched files once more, or all."""
        if self._journal is not None:
            self._journal.forget(None if paths is None else set(map(self._mark, paths)))
        if self._watch:
            self._spoilt.update(path for path in self._unfinished if paths is None or path in paths)
            self._again_at_s |= dict.fromkeys(self._seen if paths is None else paths, now_s + _PAUSE_S)

    def close(self) -> None:
        self._video = None

    def _look(self, now_s: float) -> None:
        """A watched file is taken once it is the same on two looks in a row, and again whenever it changes."""
        for path in [path for path, due_s in self._again_at_s.items() if due_s <= now_s]:
            del self._again_at_s[path]
            self._tried.pop(path, None)
            if not self._watch:
                self._tried[path] = self._mark(path)
                self._ready.append(path)
        if not self._watch or self._journal is None:
            return
        started, before = time.monotonic(), self._seen
        marks = {path: self._mark(path) for path in find_photos(self._paths, videos=True)}
        self._seen = {p: before[p] if p in before and before[p][0] == m else (m, now_s) for p, m in marks.items()}
        self._tried = {path: mark for path, mark in self._tried.items() if marks.get(path) == mark}
        for path, (mark, since_s) in self._seen.items():
            still = now_s > since_s and not _awaits_subtitles(path)
            if still and mark not in self._journal and path not in self._tried and path not in self._unfinished:
                self._tried[path] = mark
                self._ready.append(path)
        self._next_look_s = now_s + max(_LOOK_EVERY_S, 10 * (time.monotonic() - started))

    def _mark(self, path: Path) -> bytes:
        """Differs if the file does, or what the operator says of it."""
        try:
            status = path.stat()
            stamp: object = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if is_video(path) and (subtitles := subtitles_of(path)):
                stamp = stamp, subtitles.stat().st_size
            if is_video(path) and self._video_clock:
                stamp = stamp, self._video_clock
        except OSError:
            stamp = None
        return hashlib.sha256(os.fsencode(path.absolute()) + ascii((stamp, self.caption)).encode()).digest()[
            :MARK_BYTES
        ]

    def _next_still(self, path: Path, stills: queue.Queue[Shot | None], now_s: float) -> Shot | None:
        if stills.empty():
            return None
        if shot := stills.get():
            self._unfinished[path] += 1
            return shot
        self._video = None
        self.taken(Shot(path), now_s)
        return self.next(now_s)

    def _read_video(self, path: Path, stills: queue.Queue[Shot | None]) -> None:
        for shot in shots_in([path], self._video_clock):
            stills.put(shot)
            self.wake.set()
        stills.put(None)
        self.wake.set()


def _awaits_subtitles(path: Path) -> bool:
    """A drone's are often copied after its video, whose frames would have no position without them."""
    return (
        is_video(path)
        and path.name.upper().startswith("DJI_")
        and _age_s(path) < _SUBTITLES_S
        and not subtitles_of(path)
    )


def _age_s(path: Path) -> float:
    """Since it last changed. A file from the future is not being written."""
    try:
        age_s = time.time() - path.stat().st_ctime
    except OSError:
        return inf
    return age_s if age_s > -1 else inf
