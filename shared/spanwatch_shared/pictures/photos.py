"""Decode a photo file to its upright gray picture."""

import hashlib
import io
import stat
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from spanwatch_shared.arrays import Gray
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.files import RAW_SUFFIXES
from spanwatch_shared.pictures.metadata import Metadata, attempt, is_thermal, read_metadata, read_xmp
from spanwatch_shared.pictures.stripping import without_metadata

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
_JPEG_FILL = 128
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
_RAW = "a RAW file: set the camera to JPEG + RAW, or export it as a full-size JPEG or TIFF"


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
    size_bytes = check_file(path)
    if path.suffix.lower() in RAW_SUFFIXES:
        raise UnreadableError(_RAW)
    if size_bytes > MAX_FILE_BYTES:
        raise UnreadableError(f"the file is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    try:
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
    if not content:
        raise UnreadableError("the file is empty")
    try:
        gray, metadata, thermal = _decode(content)
    except _DamagedError:
        if len(bare := without_metadata(content)) == len(content):
            raise
        gray, metadata, thermal = _decode(bare)
    return Photo(name, content, hashlib.sha256(content).digest(), gray, metadata, thermal)


def _decode(content: bytes) -> tuple[Gray, Metadata, bool]:
    try:
        with Image.open(io.BytesIO(content), formats=_formats(content)) as image:
            if image.format == "TIFF" and ExifTags.Base.DNGVersion in image.getexif():
                raise UnreadableError(_RAW)  # what Pillow would give is its thumbnail
            _check_size(*image.size)
            image.draft("L", image.size)  # a JPEG then skips its colour channels
            gray = _to_gray(image)
            if image.format in ("JPEG", "MPO") and (gray[-8:, -8:] == _JPEG_FILL).all():
                _check_scan_is_whole(content)
            exif, xmp = attempt(image.getexif) or Image.Exif(), read_xmp(image.info.get("xmp"))
            metadata = read_metadata(exif, xmp, image.size)
            swap, rows, columns = attempt(lambda: _UPRIGHT[exif[ExifTags.Base.Orientation]]) or (False, 1, 1)
    except UnidentifiedImageError as error:
        raise _DamagedError("not a picture (JPEG, PNG, TIFF, WebP, BMP or HEIC), or its start is damaged") from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, RuntimeError) as error:
        raise _DamagedError(f"the picture is cut off or damaged ({' '.join(str(error).split())})") from error
    return np.ascontiguousarray((gray.T if swap else gray)[::rows, ::columns]), metadata, is_thermal(xmp)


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


def _check_scan_is_whole(content: bytes) -> None:
    """A JPEG that was cut off and then closed decodes with a gray fill. Without its end mark, the cut shows."""
    with Image.open(io.BytesIO(content.rpartition(b"\xff\xd9")[0] + bytes(16)), formats=FORMATS) as image:
        if not image.info.get("progressive"):
            image.load()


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
