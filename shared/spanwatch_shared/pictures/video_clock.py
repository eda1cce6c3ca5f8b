"""When a video began. The format asks for UTC, but a camera that knows no time zone writes what its clock shows."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

from spanwatch_shared.pictures.tags import attempt

VideoClock = Literal["local", "utc"]

_GOPRO_NAME = re.compile(r"(G[HXP]\d\d|GOPR)\d{4}(?![0-9a-z])", re.IGNORECASE)
_GOPRO_FIRMWARE = re.compile(r"H(?:D\d|(\d\d))\.\d\d\.\d\d")  # from 2018 on, with the model's year
_HERO11 = 22
_DAY_MINUTES = 24 * 60


def start_time(name: str, tags: Mapping[str, str], clock: VideoClock | None = None) -> datetime | None:
    """Read a video's creation time from its container's and streams' tags. It is naive if it is local time.

    `clock` is what the operator says, and goes before what is known of the camera.
    """
    if not (written := attempt(datetime.fromisoformat, tags.get("creation_time"))):
        return None
    is_local = clock == "local" if clock else written.tzinfo is None or _is_gopro_without_zone(name, tags, written)
    return written.replace(tzinfo=None if is_local else UTC)


def _is_gopro_without_zone(name: str, tags: Mapping[str, str], written: datetime) -> bool:
    if not (firmware := _GOPRO_FIRMWARE.match(tags.get("firmware", ""))):
        makers = (tags.get(key, "") for key in ("handler_name", "encoder", "make", "model"))
        return any("gopro" in maker.casefold() for maker in makers) or bool(_GOPRO_NAME.match(name))
    year = int(firmware[1] or 0)
    # The HERO12 has a time zone, and a HERO11 may have one. A GoPro's timecode is always the local time of day.
    if year == _HERO11 and (timecode := re.match(r"(\d\d):(\d\d)", tags.get("timecode", ""))):
        apart_minutes = (60 * (int(timecode[1]) - written.hour) + int(timecode[2]) - written.minute) % _DAY_MINUTES
        return not 50 < apart_minutes < _DAY_MINUTES - 50
    return year <= _HERO11
