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
from spanwatch_shared.pictures.metadata import Metadata, is_thermal, read_metadata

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
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("the folder cannot be listed" if stat.S_ISDIR(status.st_mode) else "not a file")
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadableError(f"the file is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def printable(name: str) -> str:
    """A file name that can be stored and printed, even if its bytes are not UTF-8."""
    return name.encode(errors="replace").decode()


def decode(name: str, content: bytes) -> Photo:
    if not content:
        raise UnreadableError("the file is empty")
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            _check_size(*image.size)
            image.draft("L", image.size)  # a JPEG then skips its colour channels
            gray = _to_gray(image)
            if image.format == "JPEG" and (gray[-8:, -8:] == _JPEG_FILL).all():
                _check_scan_is_whole(content)
            exif = _exif(image)
            metadata, thermal = read_metadata(exif), is_thermal(image.info.get("xmp"))
            swap, rows, columns = _UPRIGHT.get(exif.get(ExifTags.Base.Orientation, 1), (False, 1, 1))
    except UnidentifiedImageError as error:
        raise UnreadableError("not a picture (JPEG, PNG, TIFF, WebP or BMP), or its start is damaged") from error
    except (OSError, SyntaxError, ValueError, EOFError, TypeError) as error:
        raise UnreadableError(f"the picture is cut off or damaged ({error})") from error
    upright = np.ascontiguousarray((gray.T if swap else gray)[::rows, ::columns])
    return Photo(name, content, hashlib.sha256(content).digest(), upright, metadata, thermal)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise UnreadableError(
            f"{width} × {height} px is past the limit of {MAX_PIXELS // 1_000_000} MP and {MAX_SIDE_PX} px a side"
        )


def _check_scan_is_whole(content: bytes) -> None:
    """A JPEG that was cut off and then closed decodes with a gray fill. Without its end mark, the cut shows."""
    with Image.open(io.BytesIO(content.rpartition(b"\xff\xd9")[0] + bytes(16))) as image:
        if not image.info.get("progressive"):
            image.load()


def _exif(image: Image.Image) -> Image.Exif:
    try:
        return image.getexif()
    except (OSError, SyntaxError, ValueError):  # broken metadata must not cost a good picture
        return Image.Exif()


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
