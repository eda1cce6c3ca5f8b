import io
import os
import struct
import sys
import tracemalloc
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import decode, read_photo
from tests.support.photos import jpeg

GRAY = np.random.default_rng(0).integers(0, 256, (300, 40), np.uint8)


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png_claiming(width, height):
    content = saved(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_picture_is_turned_upright(kind, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    content = saved(Image.fromarray(GRAY), kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("L")
    assert np.array_equal(decode("", content).gray, expected)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_every_lossless_form_gives_the_same_pixels(kind):
    forms = [Image.fromarray(GRAY).convert(mode) for mode in ("L", "RGB", "RGBA", "P", "LA")]
    for image in [*forms, Image.fromarray(GRAY.astype(np.uint16) * 257)]:
        assert np.array_equal(decode("", saved(image, kind)).gray, GRAY), image.mode


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"photo,x,y\n", "not a picture"),
        (jpeg()[:20_000], "cut off"),
        (jpeg()[:20_000] + b"\xff\xd9", "cut off"),
        (jpeg()[:20_000].ljust(len(jpeg()), b"\0"), "cut off"),
        (saved(Image.fromarray(GRAY), "PNG")[:5000], "cut off"),
        (png_claiming(20_000, 10_001), "past the limit of 200 MP"),
        (png_claiming(1, 70_000), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        decode("", content)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "WEBP", "BMP"]), st.dictionaries(st.integers(0, 250), st.integers(0, 255))
)
def test_damage_never_raises_anything_else(kind, damage):
    content = bytearray(saved(Image.fromarray(GRAY[:40]), kind))
    for position, value in damage.items():
        content[position] = value
    with suppress(UnreadableError):
        assert decode("", bytes(content)).gray.ndim == 2


@pytest.mark.parametrize("progressive", [False, True])
def test_whole_jpeg_that_ends_in_plain_gray_is_not_taken_for_a_cut_one(progressive):
    padded = Image.fromarray(np.vstack([GRAY, np.full((100, 40), 128, np.uint8)]))
    assert decode("", saved(padded, "JPEG", progressive=progressive)).gray.shape == (400, 40)


TRAILER = b"\0\0\1\nImage_UTC_Data1700000000000\0\0\0 ftypisom" + np.random.default_rng(0).bytes(5000)


@pytest.mark.parametrize("after", [b"", bytes(90_000), b"\xff" * 5000, TRAILER, jpeg()], ids=len)
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"optimize": True}], ids=str
)
def test_jpeg_with_no_end_mark_is_read_only_if_it_is_whole(options, after):
    (exif := Image.Exif())[ExifTags.Base.Make] = "samsung"
    content = saved(Image.fromarray(GRAY).convert("RGB"), "JPEG", quality=95, exif=exif, **options)
    photo = decode("", content[:-2] + after)
    assert np.array_equal(photo.gray, decode("", content).gray)
    assert (photo.metadata.camera, photo.content) == ("samsung", content[:-2] + after)
    between_scans = content.rindex(b"\xff\xda")
    for cut in (between_scans, len(content) // 2, len(content) - 800):
        with pytest.raises(UnreadableError, match="damaged"):
            decode("", content[:cut] + after)


def test_a_pipe_or_missing_file_is_reported_and_never_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, cause in (("pipe.jpg", "not a file"), ("absent.jpg", "No such file")):
        with pytest.raises(UnreadableError, match=cause):
            read_photo(tmp_path / name)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("CMYK", {}),
        ("RGB", {"progressive": True}),
        ("RGB", {"save_all": True, "append_images": [Image.new("RGB", (9, 9))]}),
    ],
    ids=["CMYK", "progressive", "MPO"],
)
def test_every_form_of_jpeg_is_read_and_refused_when_half_written(mode, options):
    content = saved(
        Image.fromarray(GRAY).convert(mode), "MPO" if "save_all" in options else "JPEG", quality=98, **options
    )
    assert np.abs(decode("", content).gray - GRAY.astype(int)).max() <= 5
    with pytest.raises(UnreadableError, match="cut off"):
        decode("", content[: len(content) // 2])


def test_lossless_webp_and_16_bit_colour_give_the_same_pixels():
    wide = np.dstack([GRAY.astype(np.uint16) * 257] * 3)
    forms = [cv2.imencode(suffix, wide)[1].tobytes() for suffix in (".png", ".tif")]
    big_endian = Image.frombytes("I;16B", GRAY.shape[::-1], (GRAY.astype(int) * 257).astype(">u2").tobytes())
    for content in (*forms, saved(Image.fromarray(GRAY), "WEBP", lossless=True), saved(big_endian, "TIFF")):
        assert np.array_equal(decode("", content).gray, GRAY)


@pytest.mark.parametrize("orientation", [1, 6])
def test_heic_is_turned_once_and_names_its_extra(monkeypatch, orientation):
    pytest.importorskip("pillow_heif").register_heif_opener()
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    content = saved(Image.fromarray(GRAY).convert("RGB"), "HEIF", exif=exif.tobytes(), quality=-1, chroma=444)
    assert np.abs(decode("", content).gray - np.rot90(GRAY, -(orientation == 6)).astype(int)).max() <= 2
    with pytest.raises(UnreadableError, match="damaged"):
        decode("", content[:-3000])
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableError, match="heic extra"):
        decode("", content)


@pytest.mark.parametrize(("name", "tags"), [("a.NEF", {}), ("a.tif", {ExifTags.Base.DNGVersion: b"\1\4\0\0"})])
def test_raw_file_is_refused_with_advice_and_its_thumbnail_is_never_inspected(tmp_path, name, tags):
    (tmp_path / name).write_bytes(saved(Image.fromarray(GRAY), "TIFF", tiffinfo=tags))
    with pytest.raises(UnreadableError, match="RAW file: set the camera"):
        read_photo(tmp_path / name)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"PK\3\4", "not a picture"),
        (jpeg()[:20], "not a picture"),
        (b"RIFF\0\0\0\0AVI LIST", "not a picture"),
        (b"II*\0", "not a picture"),
        (png_claiming(20_000, 10_001), "past the limit"),
    ],
    ids=["zip", "JPEG", "AVI", "TIFF", "PNG"],
)
def test_large_file_is_refused_by_its_header(tmp_path, start, cause):
    (path := tmp_path / "a.jpg").write_bytes(start)
    os.truncate(path, 1_400_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match=cause):
            read_photo(path)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "BMP"])
def test_large_file_with_a_sound_header_is_read(tmp_path, kind):
    (path := tmp_path / "a").write_bytes(saved(Image.fromarray(GRAY), kind))
    os.truncate(path, 51_000_000)
    assert read_photo(path).gray.shape == GRAY.shape


def test_folders_give_each_picture_once_and_pass_over_clutter(tmp_path):
    clutter = ("._a.png", "labels.csv", "DCIM/b.DNG", "MISC/THM/B.JPG", "@eaDir/a.png/S.jpg", "a_thumb.jpg", "v.LRF")
    for name in ("DCIM/B.JPG", "a.png", "raw.dng", "v.MP4", *clutter):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "DCIM/loop").symlink_to(tmp_path)
    found = find_photos([tmp_path, tmp_path / "a.png"], videos=True)
    assert [path.relative_to(tmp_path).as_posix() for path in found] == ["a.png", "raw.dng", "v.MP4", "DCIM/B.JPG"]
