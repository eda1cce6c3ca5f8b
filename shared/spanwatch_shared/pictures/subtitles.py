"""Position and time from the subtitles that DJI drones write beside a video."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.metadata import Position, fix
from spanwatch_shared.pictures.tags import attempt

MAX_BYTES = 100_000_000  # two hours at 30 cues a second are 70 MB
_REACH_S = 1.0
_NUMBER = r"\s*([-+]?\d{1,3}(?:\.\d{1,20})?)\s*"
_STAMP = r"(\d\d):(\d\d):(\d\d)[,.](\d{3})"
_CUE = re.compile(f"{_STAMP} *--> *{_STAMP}")
_NAMED = re.compile(rf"\[latitude ?:{_NUMBER}\]\s*\[longt?itude ?:{_NUMBER}\]", re.IGNORECASE)
_FIXES = [re.compile(rf"\b{receiver} ?\({_NUMBER},{_NUMBER}(?:,[^)]{{0,20}}?(M?))?\)") for receiver in ("GPS", "RTK")]
_TIME = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.:](\d{3}))?")


@dataclass(frozen=True, slots=True)
class Cue:
    start_s: float
    end_s: float
    position: Position | None
    local_time: datetime | None


def subtitles_of(video: Path) -> Path | None:
    wanted = f"{video.stem}.srt".casefold()
    return attempt(lambda: next(path for path in video.parent.iterdir() if path.name.casefold() == wanted))


def read_subtitles(path: Path) -> list[Cue]:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise UnreadableError(f"not a file of at most {MAX_BYTES // 1_000_000} MB")
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    starts = list(_CUE.finditer(text))
    bodies = (text[one.end() : end] for one, end in zip(starts, [*(s.start() for s in starts[1:]), None], strict=False))
    cues = [
        Cue(_seconds(*start.groups()[:4]), _seconds(*start.groups()[4:]), _position(body), attempt(_local_time, body))
        for start, body in zip(starts, bodies, strict=True)
    ]
    return sorted(cues, key=lambda cue: cue.start_s)


def at(cues: list[Cue], time_s: float) -> tuple[Position | None, datetime | None]:
    """Give the position and time at a moment, if a cue is within a second: a drone does not stay where it was."""
    index = max(0, bisect_right(cues, time_s, key=lambda cue: cue.start_s) - 1)
    if not cues or not (cue := cues[index]).start_s - _REACH_S <= time_s <= cue.end_s + _REACH_S:
        return None, None
    return cue.position, attempt(lambda: cue.local_time and cue.local_time + timedelta(seconds=time_s - cue.start_s))


def _seconds(hours: str, minutes: str, seconds: str, milliseconds: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + int(seconds) + int(milliseconds) / 1000


def _position(body: str) -> Position | None:
    if named := _NAMED.search(body):
        return fix(float(named[1]), float(named[2]))
    for found in filter(None, (pattern.search(body) for pattern in _FIXES)):
        first, second = float(found[1]), float(found[2])
        # Those that give a unit put the latitude first.
        if position := fix(first, second) if found[3] else fix(second, first):
            return position
    return None


def _local_time(body: str) -> datetime | None:
    if not (match := _TIME.search(body)):
        return None
    year, month, day, hour, minute, second, milliseconds = map(int, match.groups("0"))
    return datetime(year, month, day, hour, minute, second, 1000 * milliseconds)  # noqa: DTZ001 (the drone's clock)
