import io
import os
import struct
import zlib
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import decode, read_photo
from spanwatch_shared.pictures.quality import why_unusable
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


def test_a_pipe_or_missing_file_is_reported_and_never_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, cause in (("pipe.jpg", "not a file"), ("absent.jpg", "No such file")):
        with pytest.raises(UnreadableError, match=cause):
            read_photo(tmp_path / name)


def test_time_and_position_are_read_only_when_they_are_sure():
    def metadata(offset, latitude):
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: "2026:05:04 11:30:00", **offset}
        exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (latitude, 0.0, 0.0), 3: "W", 4: (2 * latitude, 0.0, 0.0)}
        found = decode("", saved(Image.fromarray(GRAY), "JPEG", exif=exif)).metadata
        return found.captured_at, found.latitude, found.longitude

    zoned = {ExifTags.Base.OffsetTimeOriginal: "+02:00"}
    assert metadata(zoned, 10.0) == (datetime(2026, 5, 4, 9, 30, tzinfo=UTC), -10, -20)
    assert metadata({}, 0.0) == (None, None, None)


def test_real_drone_photo(real_data):
    photo = read_photo(real_data / "cameras/DJI_0025.JPG")
    assert photo.gray.shape == (2250, 4000)
    assert (photo.metadata.latitude, photo.metadata.longitude) == pytest.approx((46.842775, -91.993825), abs=1e-5)


def test_folders_give_each_picture_once_and_pass_over_clutter(tmp_path):
    (tmp_path / "DCIM").mkdir()
    for name in ("DCIM/B.JPG", "a.png", "._a.png", "labels.csv", "raw.dng"):
        (tmp_path / name).touch()
    (tmp_path / "DCIM/loop").symlink_to(tmp_path)
    found = find_photos([tmp_path, tmp_path / "a.png"])
    assert [path.relative_to(tmp_path).as_posix() for path in found] == ["a.png", "raw.dng", "DCIM/B.JPG"]


@pytest.mark.parametrize(("level", "reason"), [(3, "too dark"), (128, "blank"), (255, "blown out")])
def test_a_picture_that_could_show_nothing_is_unusable(level, reason):
    assert why_unusable(np.full((500, 500), level, np.uint8)) == reason
    assert why_unusable(decode("", jpeg(cracks=0)).gray) is None
