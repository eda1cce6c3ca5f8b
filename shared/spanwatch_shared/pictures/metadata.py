"""When, where and with what a photo was taken. What is missing or broken is None, never a guess."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from functools import partial
from math import hypot
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace
from PIL import ExifTags, Image

Found = TypeVar("Found")
Position = tuple[float, float]
_Tag = ExifTags.Base
_FILM_DIAGONAL_MM = hypot(36, 24)
_MM_IN_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_MAX_XMP_BYTES = 200_000
_XMP_FIELD = re.compile(r"""\b([\w-]{1,20}:\w{1,40})(?:=["']|>)([^"'<]{1,100})""")


class Metadata(Struct, frozen=True, omit_defaults=True):
    captured_at: Annotated[datetime, Meta(tz=True)] | None = None
    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=180)] | None = None
    local_time: Annotated[datetime, Meta(tz=False)] | None = None
    """What the camera's clock showed, if the file does not say in which zone."""
    camera: Annotated[str, Meta(max_length=100, pattern=r"\A[^\x00]*\Z")] | None = None
    focal_px: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    distance_m: Annotated[float, Meta(gt=0, le=1e4)] | None = None
    """To the surface, by this photo's own laser reading."""

    @property
    def position(self) -> Position | None:
        return None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)

    def in_zone(self, zone: tzinfo | None) -> "Metadata":
        if self.captured_at or not zone or not (local := self.local_time) or not 1900 < local.year < 9000:
            return self
        return replace(self, captured_at=local.replace(tzinfo=zone).astimezone(UTC))


def read_xmp(packet: object) -> dict[str, str]:
    """Simple fields, whether written as attributes or as elements. A broken packet gives those that can be found."""
    text = packet[:_MAX_XMP_BYTES].decode(errors="replace") if isinstance(packet, bytes) else ""
    return {name: value.strip() for name, value in _XMP_FIELD.findall(text) if value.strip()}


def is_thermal(xmp: dict[str, str]) -> bool:
    return xmp.get("drone-dji:ImageSource") == "InfraredCamera" or xmp.get("Camera:BandName") == "LWIR"


def read_metadata(exif: Image.Exif, xmp: dict[str, str], size: tuple[int, int]) -> Metadata:
    """Each fact is read by itself, so that one broken tag costs no other."""
    tags: dict[int, Any] = {**(attempt(dict, exif) or {}), **(attempt(exif.get_ifd, ExifTags.IFD.Exif) or {})}
    local = attempt(lambda: _time(tags[_Tag.DateTimeOriginal]).replace(tzinfo=None))
    captured_at = (
        attempt(lambda: _time(xmp["drone-dji:UTCAtExposure"]).replace(tzinfo=UTC))
        or attempt(lambda: _zoned(f"{local}{_text(tags[_Tag.OffsetTimeOriginal])}"))
        or attempt(_created, xmp, local)
    )
    position = attempt(_exif_position, exif) or attempt(_xmp_position, xmp)
    latitude, longitude = position if position and xmp.get("drone-dji:GpsStatus") != "Invalid" else (None, None)
    return Metadata(
        captured_at,
        latitude,
        longitude,
        None if captured_at else local,
        attempt(_camera, tags),
        attempt(_focal_px, tags, xmp, size),
        attempt(_laser_m, xmp),
    )


def attempt(read: Callable[..., Found], *arguments: object) -> Found | None:
    try:
        return read(*arguments)
    except Exception:  # Pillow's parsers raise nearly anything on damaged tags
        return None


def fix(latitude: float, longitude: float) -> Position | None:
    """A receiver with no fix writes (0, 0), or 0/0, which is NaN and fails the comparisons."""
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude, longitude) != (0, 0):
        return round(latitude, 7), round(longitude, 7)
    return None


def _text(value: str) -> str:
    return " ".join("".join(filter(str.isprintable, value.partition("\0")[0])).split())


def _time(text: str) -> datetime:
    if not (match := re.match(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d:\d\d.*)", _text(text))):
        raise ValueError(text)
    return datetime.fromisoformat("{}-{}-{} {}".format(*match.groups()))


def _zoned(text: str) -> datetime | None:
    return time.astimezone(UTC) if (time := _time(text)).tzinfo else None


def _created(xmp: dict[str, str], local: datetime | None) -> datetime | None:
    """Editors write this field too, so it counts only where it repeats the camera's own time."""
    text = xmp["xmp:CreateDate"]
    return _zoned(text) if _time(text).replace(tzinfo=None, microsecond=0) == local else None


def _exif_position(exif: Image.Exif) -> Position | None:
    tags, gps = exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS

    def degrees(value: int, side: int, signs: dict[str, int]) -> float:
        whole, minutes, seconds = map(float, tags[value])
        return (whole + minutes / 60 + seconds / 3600) * signs[_text(tags[side]).upper()]

    return fix(
        degrees(gps.GPSLatitude, gps.GPSLatitudeRef, {"N": 1, "S": -1}),
        degrees(gps.GPSLongitude, gps.GPSLongitudeRef, {"E": 1, "W": -1}),
    )


def _xmp_position(xmp: dict[str, str]) -> Position | None:
    longitude = xmp.get("drone-dji:GpsLongitude") or xmp["drone-dji:GpsLongtitude"]
    return fix(float(xmp["drone-dji:GpsLatitude"]), float(longitude))


def _camera(tags: dict[int, Any]) -> str | None:
    make, model = (_text(tags.get(tag, "")) for tag in (_Tag.Make, _Tag.Model))
    return (model if model.casefold().startswith(make.casefold()) else f"{make} {model}").strip()[:100] or None


def _laser_m(xmp: dict[str, str]) -> float | None:
    distance_m = float(xmp["drone-dji:LRFTargetDistance"])
    return distance_m if xmp["drone-dji:LRFStatus"] == "Normal" and 0.05 < distance_m <= 1e4 else None


def _focal_px(tags: dict[int, Any], xmp: dict[str, str], size: tuple[int, int]) -> float | None:
    """None for a picture that is not the size that the camera wrote: cropped and shrunk cannot be told apart."""
    written = [tags.get(_Tag.ExifImageWidth), tags.get(_Tag.ExifImageHeight)]
    if (all(written) and set(written) != set(size)) or xmp.get("crs:HasCrop") == "True":
        return None
    lens_px = attempt(_from_film_equivalent, tags, size) or _from_sensor(tags)
    zoom = attempt(partial(float, tags.get(_Tag.DigitalZoomRatio, 1))) or 1
    maker = (attempt(_text, tags.get(_Tag.Make, "")) or "").casefold()
    # DJI leaves digital zoom out of the focal length, and Apple counts it in. Other makers differ.
    if zoom > 1.01 and maker != "apple":
        if maker != "dji" and not any(name.startswith("drone-dji:") for name in xmp):
            return None
        lens_px *= zoom
    return round(lens_px, 1) if max(size) / 10 < lens_px <= 1e7 else None


def _from_film_equivalent(tags: dict[int, Any], size: tuple[int, int]) -> float:
    """The equivalent is by the sensor's diagonal. A picture wider than 3:2 is a strip of a 4:3 sensor."""
    long, short = max(size), min(size)
    diagonal_px = hypot(long, short if long < 1.6 * short else 0.75 * long)
    return float(tags[_Tag.FocalLengthIn35mmFilm]) * diagonal_px / _FILM_DIAGONAL_MM


def _from_sensor(tags: dict[int, Any]) -> float:
    px_per_mm = float(tags[_Tag.FocalPlaneXResolution]) / _MM_IN_UNIT[tags.get(_Tag.FocalPlaneResolutionUnit, 2)]
    return float(tags[_Tag.FocalLength]) * px_per_mm
