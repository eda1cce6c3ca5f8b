"""Find the parts of a JPEG file. Pillow says neither where its picture ends, nor whether all of it was there."""

import hashlib
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from PIL.JpegImagePlugin import JpegImageFile

START, END = b"\xff\xd8", b"\xff\xd9"
_SCAN = 0xDA
_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAME = (0xC0, 0xC1), 0xC2
_MAX_SEGMENTS, _MAX_GAP_BYTES = 1000, 256
_SEGMENT_HEAD = re.compile(rb"\xff([\xc0-\xfe])(..)", re.DOTALL)
_END_OF_SCAN = re.compile(rb"\xff(?!\xff{0,8}[\x00\xd0-\xd7])")  # a marker, but for those that restart the scan
_END_MARK = re.compile(rb"\xff+\xd9")
_VIDEO_START = re.compile(rb"\0\0\0.ftyp", re.DOTALL)
_READ_AHEAD = bytes(16)
_NOISE = hashlib.shake_128().digest(256).replace(b"\xff", b"")


class Segment(NamedTuple):
    marker: int
    start: int
    end: int


def header_segments(content: bytes) -> Iterator[Segment]:
    """List the segments before the first scan. A file of another format has none."""
    start = len(START)
    for _ in range(_MAX_SEGMENTS if content.startswith(START) else 0):
        if not (segment := _segment_at(content, start)) or segment.marker == _SCAN:
            return
        yield segment
        start = segment.end


def with_end_mark(content: bytes) -> bytes:
    """Close a whole picture that lacks its end mark, and drop what follows it, such as a motion photo's video.

    Raises OSError if the picture is cut off. Any other file comes back as it is.
    """
    if not (scans := _scans(content)) or _END_MARK.match(content, scans.end):
        return content
    # A video's first bytes, or the zeros that a stopped copy leaves, would pass for more of the scan.
    video = _VIDEO_START.search(content, scans.last_start, scans.end)
    picture = content[: video.start() if video else scans.end].rstrip(b"\0")
    if not scans.all_begun or not _last_scan_is_whole(picture, scans.single):
        raise OSError("image file is truncated")
    return picture + END


def check_scan_is_whole(content: bytes) -> None:
    """Raise OSError for a picture that was cut off and then closed, which decodes with a gray fill."""
    if (scans := _scans(content)) and scans.single and not _last_scan_is_whole(content[: scans.end], single=True):
        raise OSError("image file is truncated")


class _Scans(NamedTuple):
    last_start: int
    end: int
    all_begun: bool
    single: bool


def _scans(content: bytes) -> _Scans | None:
    """Follow the scans until each coefficient of each component has had its last bit. None if there is no scan."""
    header = list(header_segments(content))
    if not (frame := next((each for each in header if each.marker in (*_SEQUENTIAL_FRAMES, _PROGRESSIVE_FRAME)), None)):
        return None
    components, progressive = content[frame.start + 10 : frame.end : 3], frame.marker == _PROGRESSIVE_FRAME
    awaited = {(component, index) for component in components for index in range(64)}
    last_start, end, scans = 0, header[-1].end, 0
    for _ in range(_MAX_SEGMENTS):
        if not awaited or _END_MARK.match(content, end) or not (segment := _segment_at(content, end)):
            break
        end = segment.end
        if segment.marker == _SCAN and len(fields := content[segment.start + 5 : end]) >= 5:
            first, last, bits = fields[-3:] if progressive else (0, 63, 0)
            if not bits & 0x0F:
                awaited -= {(component, index) for component in fields[:-3:2] for index in range(first, last + 1)}
            marker = _END_OF_SCAN.search(content, end)
            last_start, end, scans = end, marker.start() if marker else len(content), scans + 1
    return _Scans(last_start, end, not awaited, scans == 1 and not progressive) if scans else None


def _segment_at(content: bytes, start: int) -> Segment | None:
    """Some cameras leave a few bytes between segments, which decoders skip."""
    if not (head := _SEGMENT_HEAD.search(content, start, start + _MAX_GAP_BYTES)):
        return None
    return Segment(head[1][0], head.start(), head.start() + 2 + int.from_bytes(head[2]))


def _last_scan_is_whole(picture: bytes, single: bool) -> bool:
    """Say whether the last scan has all its data.

    A single scan decodes with no end mark, and runs dry if it is short. Several scans need the mark, and are whole
    if noise before it changes nothing.
    """
    if not single:
        return _pixels_hash(picture + END) == _pixels_hash(picture + _NOISE + END)
    try:
        _pixels_hash(picture + _READ_AHEAD)
    except OSError:
        return False
    return True


def _pixels_hash(content: bytes) -> bytes:
    with JpegImageFile(io.BytesIO(content)) as image:
        image.draft("L", image.size)
        return hashlib.sha256(image.tobytes()).digest()
