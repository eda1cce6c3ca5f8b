"""Make a copy of a photo file that holds nothing of its masked parts."""

import io

from PIL import ExifTags, Image

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures import jpeg
from spanwatch_shared.pictures.masks import Masks, cover
from spanwatch_shared.pictures.photos import PILLOW_ERRORS, open_picture, upright_turn
from spanwatch_shared.pictures.stripping import without_metadata
from spanwatch_shared.pictures.tags import attempt

_Tag = ExifTags.Base
# Only what is named is copied: maker notes, XMP and private tags may each hold a preview of the whole picture.
_CAMERA_TAGS = (_Tag.Make, _Tag.Model)
_EXPOSURE_TAGS = (
    _Tag.DateTimeOriginal,
    _Tag.OffsetTimeOriginal,
    _Tag.ExposureTime,
    _Tag.FNumber,
    _Tag.ISOSpeedRatings,
    _Tag.FocalLength,
    _Tag.FocalLengthIn35mmFilm,
    _Tag.DigitalZoomRatio,
)
_POSITION_TAGS = range(1, 7)  # latitude, longitude and altitude, each with its sign
_GRAY: dict[str, int | tuple[int, ...]] = {"RGB": (128, 128, 128), "L": 128}
_GRAY_16_BITS = 0x8080
_LOSSLESS = ("PNG", "TIFF", "BMP")
_JPEG_MAX_SIDE_PX = 65_500


def redact(content: bytes, masks: Masks) -> bytes:
    """Return the photo upright and in colour, with its masks filled in gray.

    It is a PNG if the file was lossless, and otherwise a JPEG. Only the first picture in the file is copied.
    """
    try:
        try:
            picture, exif, lossless = _load(content)
        except PILLOW_ERRORS:  # as in `photos.decode`, so that both agree on which way is up
            picture, exif, lossless = _load(without_metadata(content))
        profile = picture.info.get("icc_profile") if picture.mode == "RGB" else None
        if not picture.mode.startswith("I;16"):
            picture = picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB")
        picture.paste(_GRAY.get(picture.mode, _GRAY_16_BITS), mask=Image.fromarray(cover(masks, *picture.size)))
        picture.info.clear()
        file = io.BytesIO()
        if lossless or picture.mode not in ("L", "RGB") or max(picture.size) > _JPEG_MAX_SIDE_PX:
            picture.save(file, "PNG", exif=exif, icc_profile=profile, compress_level=3)
        else:
            picture.save(file, "JPEG", exif=exif, icc_profile=profile, quality=95, subsampling=0)
    except (*PILLOW_ERRORS, MemoryError) as error:
        raise UnreadableError(f"it could not be masked ({str(error) or 'out of memory'})") from error
    return file.getvalue()


def _load(content: bytes) -> tuple[Image.Image, bytes, bool]:
    if content.startswith(jpeg.START) and not content.endswith(jpeg.END):  # some cameras leave the end mark out
        content += jpeg.END
    image = open_picture(io.BytesIO(content))
    image.load()
    exif = attempt(image.getexif) or Image.Exif()
    upright = image if (turn := upright_turn(exif)) is None else image.transpose(turn)
    return upright, attempt(_plain_tags, exif) or b"", image.format in _LOSSLESS


def _plain_tags(exif: Image.Exif) -> bytes:
    plain = Image.Exif()
    plain.update({tag: exif[tag] for tag in _CAMERA_TAGS if tag in exif})
    for directory, tags in ((ExifTags.IFD.Exif, _EXPOSURE_TAGS), (ExifTags.IFD.GPSInfo, _POSITION_TAGS)):
        if held := {tag: value for tag, value in exif.get_ifd(directory).items() if tag in tags}:
            plain[directory] = held
    return plain.tobytes()
