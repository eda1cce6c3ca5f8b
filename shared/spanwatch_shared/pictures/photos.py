"""Decode a photo file to its upright gray picture."""

import hashlib
import io
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from spanwatch_shared.arrays import Gray
from spanwatch_shared.errors import UnreadableError, is_out_of_memory, memory_guard
from spanwatch_shared.pictures import jpeg
from spanwatch_shared.pictures.files import RAW_SUFFIXES
from spanwatch_shared.pictures.metadata import Metadata, read_metadata
from spanwatch_shared.pictures.stripping import PNG_START, without_metadata
from spanwatch_shared.pictures.tags import Tags, Xmp, attempt, read_tags, read_xmp
from spanwatch_shared.pictures.thermal import is_thermal

MAX_PIXELS = 200_000_000
MAX_SIDE_PX = 65_535
MAX_FILE_BYTES = 1_500_000_000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")

# Pillow's own guard trips at 89 MP. `decode` applies ours before any pixel is read.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module=r"PIL\.", category=UserWarning)

# EXIF orientation → (swap the axes, row step, column step)
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_BAND_ROWS = 256
_LARGE_FILE_BYTES, _HEAD_BYTES, _BARE_HEAD_BYTES = 50_000_000, 16_000_000, 200_000
_JPEG_FILL = 128
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
_RAW = "a RAW file: set the camera to JPEG + RAW, or export it as a full-size JPEG or TIFF"
_Decoded = tuple[Gray, Metadata, Tags, Xmp]


class _DamagedError(UnreadableError):
    """The damage may lie in the metadata alone."""


@dataclass(frozen=True)
class Photo:
    name: str
    content: bytes
    sha256: bytes
    gray: Gray
    metadata: Metadata
    thermal: bool


def read_photo(path: Path) -> Photo:
    return decode(printable(path.name), read_content(path))


def read_content(path: Path) -> bytes:
    """Read a picture's file. A large one is read only if its header is that of a picture within the limits."""
    size_bytes = check_file(path)
    if path.suffix.lower() in RAW_SUFFIXES:
        raise UnreadableError(_RAW)
    if size_bytes > MAX_FILE_BYTES:
        raise UnreadableError(f"the file is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    try:
        with memory_guard():
            if size_bytes > _LARGE_FILE_BYTES:
                _check_header(path)
            return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def check_file(path: Path) -> int:
    """Returns its size. Opening a pipe or a device might wait for ever."""
    try:
        status = path.stat()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error
    if not stat.S_ISREG(status.st_mode):
        raise UnreadableError("the folder cannot be listed" if stat.S_ISDIR(status.st_mode) else "not a file")
    return status.st_size


def printable(name: str) -> str:
    """A file name that can be stored and printed, even if its bytes are not UTF-8."""
    return name.encode(errors="replace").decode()


def decode(name: str, content: bytes) -> Photo:
    """Decode a file's content, or raise UnreadableError with the cause."""
    if not content:
        raise UnreadableError("the file is empty")
    with memory_guard():
        try:
            gray, metadata, tags, xmp = _decode_whole(content)
        except _DamagedError:
            if len(bare := without_metadata(content)) == len(content):
                raise
            gray, metadata, tags, xmp = _decode_whole(bare)
    thermal = is_thermal(name, content, tags, xmp, (gray.shape[1], gray.shape[0]))
    return Photo(name, content, hashlib.sha256(content).digest(), gray, metadata, thermal)


def _decode_whole(content: bytes) -> _Decoded:
    """Looking for the end of a JPEG's picture takes time, so a file that ends as it should is tried first."""
    if not content.startswith(jpeg.START):
        return _decode(content)
    if content.endswith(jpeg.END):
        with suppress(_DamagedError):
            return _decode(content)
    with _opened(io.BytesIO(content), FORMATS):  # the limits apply before any pixel is read
        closed = jpeg.with_end_mark(content)
    return _decode(closed)


def _decode(content: bytes) -> _Decoded:
    with _opened(io.BytesIO(content), _formats(content)) as image:
        image.draft("L", image.size)  # a JPEG then skips its colour channels
        gray = _to_gray(image)
        if image.format in ("JPEG", "MPO") and (gray[-8:, -8:] == _JPEG_FILL).all():
            jpeg.check_scan_is_whole(content)
        exif, xmp = attempt(image.getexif) or Image.Exif(), read_xmp(image.info.get("xmp"))
        metadata, tags = read_metadata(exif, xmp, image.size), read_tags(exif)
        swap, rows, columns = attempt(lambda: _UPRIGHT[exif[ExifTags.Base.Orientation]]) or (False, 1, 1)
    return np.ascontiguousarray((gray.T if swap else gray)[::rows, ::columns]), metadata, tags, xmp


def _check_header(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if _formats(head) != FORMATS or (head[:4], head[8:15]) == (b"RIFF", b"WEBPVP8"):
            return  # to open HEIC or WebP is to read it whole
        # Broken metadata does not cost these their picture, and Pillow would search all of a broken JPEG for one.
        strippable = head.startswith((jpeg.START, PNG_START))
        with _opened(io.BytesIO(without_metadata(head)[:_BARE_HEAD_BYTES]) if strippable else file, FORMATS):
            pass


@contextmanager
def _opened(file: BinaryIO, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    """Open a picture that is within the limits. Pillow's errors, also those of the block, become ours."""
    try:
        with Image.open(file, formats=formats) as image:
            if image.format == "TIFF" and ExifTags.Base.DNGVersion in image.getexif():
                raise UnreadableError(_RAW)  # what Pillow would give is its thumbnail
            _check_size(*image.size)
            yield image
    except UnidentifiedImageError as error:
        raise _DamagedError("not a picture (JPEG, PNG, TIFF, WebP, BMP or HEIC), or its start is damaged") from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise _DamagedError(f"the picture is cut off or damaged ({' '.join(str(error).split())})") from error


def _formats(content: bytes) -> tuple[str, ...]:
    if content[4:8] != b"ftyp" or content[8:12] not in _HEIF_BRANDS:
        return FORMATS
    try:
        from pillow_heif import register_heif_opener
    except ImportError as error:
        raise UnreadableError("HEIC needs the heic extra: pip install '.[heic]' in the source") from error
    register_heif_opener()
    return ("HEIF",)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise UnreadableError(
            f"{width} × {height} px is past the limit of {MAX_PIXELS // 1_000_000} MP and {MAX_SIDE_PX} px a side"
        )


def _to_gray(image: Image.Image) -> Gray:
    """Convert band by band, so that a large picture is never held more than twice."""
    if image.mode in ("I", "F"):
        raise UnreadableError("32-bit pictures are not supported: save it with 8 or 16 bits")
    image.load()
    gray = np.empty((image.height, image.width), np.uint8)
    for top in range(0, image.height, _BAND_ROWS):
        band = image.crop((0, top, image.width, min(top + _BAND_ROWS, image.height)))
        # Pillow's conversion clips 16-bit values instead of scaling them.
        wide = band.mode.startswith("I;16")
        gray[top : top + _BAND_ROWS] = np.asarray(band) >> 8 if wide else np.asarray(band.convert("L"))
    return gray
