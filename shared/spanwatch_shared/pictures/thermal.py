"""Tell a thermal picture, which cannot be inspected for cracks, from a photo.

A thermal camera usually has a visible-light one beside it, with the same make and model, so the name is never enough.
"""

import re
from math import inf

from PIL import ExifTags

from spanwatch_shared.pictures import jpeg
from spanwatch_shared.pictures.tags import Size, Tags, Xmp, number_of, text_of

_Tag = ExifTags.Base
_APP1, _APP2, _APP3 = 0xE1, 0xE2, 0xE3
# Sizes that visible-light sensors do not have, as (long, short). 1280 × 1024 is also 640 × 512 enlarged.
_DETECTOR_SIZES = {(1280, 1024), (640, 512), (336, 256), (320, 256), (384, 288), (256, 192), (160, 120)}
_MOST_PIXELS, _USUAL_PIXELS = 1280 * 1024, 640 * 512
_THERMAL_BAND = re.compile(r"[LM]WIR|thermal", re.IGNORECASE)
_PALETTE = re.compile(r"(white|black|red|green) ?hot|iron ?(red|bow)|hot ?iron|fulgurite|rainbow ?[12]", re.IGNORECASE)
_THERMAL_MAKER = re.compile(
    r"flir|fluke|testo|hikmicro|infiray|\biray|therm|infrared|optris|workswell|infratec|topdon|uni-t|\bguide",
    re.IGNORECASE,
)
_DUAL_CAMERA = re.compile(
    r"dji.*\b(flir|z?xt[2rs]?|z?h[23]0[tn]|m\d+td?|enterprise-(advanced|dual)|fc2403)\b"
    r"|autel.* x[tl]\d{3}|skydio.* vt\d{3}|yuneec.* (e[12]0t|cgo-?et)|anafi.?usa|therm|boson",
    re.IGNORECASE,
)
_THERMAL_FILE = re.compile(r"(DJI_\w+_(T|R|THRM)|IRX_\d+)\.", re.IGNORECASE)


def is_thermal(name: str, content: bytes, tags: Tags, xmp: Xmp, size: Size) -> bool:
    """Say whether the file's tags, its embedded temperatures, or its camera and size show it to be thermal."""
    source, pixels = xmp.get("drone-dji:ImageSource"), size[0] * size[1]
    if source == "InfraredCamera" or _names_thermal_band(xmp) or _holds_temperatures(content, pixels):
        return True
    if source in ("WideCamera", "ZoomCamera") or pixels > _MOST_PIXELS:
        return False
    if _PALETTE.fullmatch(text_of(tags, _Tag.ImageDescription)):
        return True
    make, model = text_of(tags, _Tag.Make), text_of(tags, _Tag.Model)
    by_thermal_maker, is_dual = bool(_THERMAL_MAKER.search(make)), bool(_DUAL_CAMERA.search(f"{make} {model}"))
    # An uncooled detector has no film speed, and needs a lens of about f/1.
    has_iso, has_fast_lens = bool(tags.get(_Tag.ISOSpeedRatings)), (number_of(tags, _Tag.FNumber) or inf) < 1.45
    if (max(size), min(size)) in _DETECTOR_SIZES:
        return by_thermal_maker or is_dual or (has_fast_lens and not has_iso) or bool(_THERMAL_FILE.match(name))
    return not has_iso and (by_thermal_maker or (is_dual and pixels <= _USUAL_PIXELS))


def _names_thermal_band(xmp: Xmp) -> bool:
    return any(field.endswith(":BandName") and _THERMAL_BAND.match(value) for field, value in xmp.items())


def _holds_temperatures(content: bytes, pixels: int) -> bool:
    """FLIR and InfiRay sign their radiometric data. DJI's is 16 bits for each pixel, before any enlarging."""
    raw_bytes = 0
    for marker, start, end in jpeg.header_segments(content):
        if marker == _APP1 and content.startswith(b"FLIR\0", start + 4):
            return True
        if marker == _APP2 and content.startswith(b"IJPEG\0", start + 8):
            return True
        if marker == _APP3:
            raw_bytes += end - start - 4
    return raw_bytes in (2 * pixels, pixels / 2)
