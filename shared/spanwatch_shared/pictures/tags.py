"""Read EXIF and XMP fields, any of which may be damaged."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from PIL import ExifTags, Image

Found = TypeVar("Found")
Tags = dict[int, Any]
Xmp = dict[str, str]
Size = tuple[int, int]

_MAX_XMP_BYTES = 200_000
_XMP_FIELD = re.compile(r"""\b([\w-]{1,20}:\w{1,40})(?:=["']|>)([^"'<]{1,100})""")
_XMP_LIST_START = re.compile(r">\s*<rdf:(?:Seq|Bag|Alt)>\s*<rdf:li>")


def attempt(read: Callable[..., Found], *arguments: object) -> Found | None:
    """Call `read`, and return None if it raises."""
    try:
        return read(*arguments)
    except Exception:  # Pillow's parsers raise nearly anything on damaged tags
        return None


def read_tags(exif: Image.Exif) -> Tags:
    """Collect the tags of the main and the Exif directory."""
    return {**(attempt(dict, exif) or {}), **(attempt(exif.get_ifd, ExifTags.IFD.Exif) or {})}


def read_xmp(packet: object) -> Xmp:
    """Collect simple fields, written as attributes or as elements, and the first item of each list.

    A broken packet gives those that can be found.
    """
    text = packet[:_MAX_XMP_BYTES].decode(errors="replace") if isinstance(packet, bytes) else ""
    return {name: value.strip() for name, value in _XMP_FIELD.findall(_XMP_LIST_START.sub(">", text)) if value.strip()}


def text_of(tags: Tags, tag: int) -> str:
    """Return a tag's printable text, which is empty if the tag is missing or holds no text."""
    if not isinstance(value := tags.get(tag), str):
        return ""
    return " ".join("".join(filter(str.isprintable, value.partition("\0")[0])).split())


def number_of(tags: Tags, tag: int) -> float | None:
    """Return a tag's value if it is a number above 0. Cameras write 0 or 0/0 for what they do not know."""
    number = attempt(lambda: float(tags[tag]))
    return number if number and 0 < number < 1e12 else None


def parse_time(text: str) -> datetime:
    """Parse a time as EXIF or XMP writes it, or raise ValueError."""
    if not (match := re.match(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d:\d\d.*)", text)):
        raise ValueError(text)
    return datetime.fromisoformat("{}-{}-{} {}".format(*match.groups()))
