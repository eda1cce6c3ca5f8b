"""When and where a photo was taken. What is missing or broken is None, never a guess."""

import re
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from PIL import ExifTags, Image

_BROKEN = (KeyError, ValueError, TypeError, ArithmeticError, OSError, SyntaxError)


class Metadata(msgspec.Struct, frozen=True):
    captured_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None


def read_metadata(exif: Image.Exif) -> Metadata:
    return Metadata(_captured_at(exif), *_position(exif))


def is_thermal(xmp: object) -> bool:
    """DJI names the sensor in XMP."""
    return isinstance(xmp, bytes) and re.search(rb"ImageSource\W{1,4}InfraredCamera", xmp) is not None


def _captured_at(exif: Image.Exif) -> datetime | None:
    """EXIF times are local, so one without its offset names no instant."""
    try:
        tags = exif.get_ifd(ExifTags.IFD.Exif)
        text = f"{tags[ExifTags.Base.DateTimeOriginal]}{tags[ExifTags.Base.OffsetTimeOriginal]}"
        return datetime.strptime(text, "%Y:%m:%d %H:%M:%S%z").astimezone(UTC)
    except _BROKEN:
        return None


def _position(exif: Image.Exif) -> tuple[float, float] | tuple[None, None]:
    gps = ExifTags.GPS
    try:
        tags = exif.get_ifd(ExifTags.IFD.GPSInfo)
        latitude = _degrees(*tags[gps.GPSLatitude]) * {"N": 1, "S": -1}[tags[gps.GPSLatitudeRef]]
        longitude = _degrees(*tags[gps.GPSLongitude]) * {"E": 1, "W": -1}[tags[gps.GPSLongitudeRef]]
    except _BROKEN:
        return None, None
    # A receiver with no fix writes (0, 0), or 0/0, which is NaN and fails the comparisons.
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0):
        return round(latitude, 7), round(longitude, 7)
    return None, None


def _degrees(degrees: float, minutes: float, seconds: float) -> float:
    return float(degrees) + float(minutes) / 60 + float(seconds) / 3600
