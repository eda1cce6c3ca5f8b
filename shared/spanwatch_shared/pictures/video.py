"""Make photos of a video. Each carries its time and position as EXIF, so it is a photo like any other from here on."""

import io
import logging
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import ExifTags, Image

from spanwatch_shared.arrays import Gray
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures import subtitles
from spanwatch_shared.pictures.metadata import Position, attempt
from spanwatch_shared.pictures.photos import check_file
from spanwatch_shared.pictures.stretches import pick

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

log = logging.getLogger(__name__)

NEEDS_EXTRA = "video needs the video extra: pip install '.[video]' in the source"
MAX_FRAME_PIXELS = 40_000_000
# FFmpeg goes by content, and a playlist named .mp4 would make it open other files and addresses.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "max_pixels": str(MAX_FRAME_PIXELS)}
_CUT_OFF_S = 1.0


def stills(path: Path) -> Iterator[tuple[float, bytes]]:
    """Seconds from the start, and a JPEG. A damaged video gives what it can, and then raises."""
    check_file(path)
    try:
        import av
    except ImportError as error:
        raise UnreadableError(NEEDS_EXTRA) from error
    cues, faults = _cues(path), list[str]()
    try:
        with path.open("rb") as file, av.open(file, "r", options=_OPTIONS, metadata_errors="replace") as container:
            if not container.streams.video:
                raise UnreadableError("the file has no video in it")
            began_at = attempt(lambda: datetime.fromisoformat(container.metadata["creation_time"]).replace(tzinfo=UTC))
            for still in pick(_frames(container, faults)):
                position, local_time = subtitles.at(cues, still.time_s)
                time = local_time or (began_at and began_at + timedelta(seconds=still.time_s))
                yield still.time_s, as_jpeg(still.gray, time, position)
    except av.FFmpegError as error:
        raise UnreadableError(f"not a whole video of at most 40 MP a frame ({error.strerror})") from error
    except OSError as error:
        raise UnreadableError(error.strerror) from error
    if faults:
        raise UnreadableError(faults[0])


def upright_gray(frame: "VideoFrame") -> Gray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="gray"), round(frame.rotation / 90)))


def as_jpeg(gray: Gray, time: datetime | None = None, position: Position | None = None) -> bytes:
    exif, tag = Image.Exif(), ExifTags.Base
    if time:
        offset = {tag.OffsetTimeOriginal: "+00:00"} if time.tzinfo else {}
        exif[ExifTags.IFD.Exif] = {tag.DateTimeOriginal: f"{time:%Y:%m:%d %H:%M:%S}", **offset}
    if position:
        latitude, longitude = position
        sides = {1: "NS"[latitude < 0], 3: "EW"[longitude < 0]}
        exif[ExifTags.IFD.GPSInfo] = {**sides, 2: _sexagesimal(latitude), 4: _sexagesimal(longitude)}
    Image.fromarray(gray).save(file := io.BytesIO(), "JPEG", quality=95, exif=exif)
    return file.getvalue()


def _sexagesimal(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 4)


def _cues(video: Path) -> list[subtitles.Cue]:
    if not (path := subtitles.subtitles_of(video)):
        return []
    try:
        if not (cues := subtitles.read_subtitles(path)):
            raise UnreadableError("no subtitles in UTF-8 were found in it")
    except UnreadableError as error:
        log.warning("%s: %s; the video is read without positions", one_line(str(path)), error)
        return []
    return cues


def _frames(container: "InputContainer", faults: list[str]) -> Iterator[tuple[float, Gray]]:
    """After damage, frames are guesses until the next key frame, and are left out."""
    import av

    stream = container.streams.video[0]
    stream.thread_type = "SLICE"  # threads by frame hide decoding errors
    start_s = float((stream.start_time or 0) * (stream.time_base or 0))
    length_s = float((stream.duration or 0) * (stream.time_base or 0)) or (container.duration or 0) / av.time_base
    time_s, sound, count = 0.0, True, 0

    def spoilt() -> bool:
        faults.append(f"the video is damaged at {time_s:.0f} s; the rest of it was read")
        return False

    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                frames, sound = [], spoilt()
            for frame in frames:
                assert isinstance(frame, av.VideoFrame)
                time_s = frame.time - start_s if frame.pts is not None else count / float(stream.guessed_rate or 30)
                sound, count = spoilt() if frame.is_corrupt else sound or frame.key_frame, count + 1
                if sound:
                    yield time_s, upright_gray(frame)
    except av.FFmpegError:
        length_s = max(length_s, time_s + 2 * _CUT_OFF_S)
    if not count or time_s + 1 / float(stream.guessed_rate or 30) < length_s - _CUT_OFF_S:
        faults.insert(0, f"the video is cut off after {time_s:.0f} s; what comes before was read")
