import io
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from PIL.TiffImagePlugin import IFDRational

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures import subtitles
from spanwatch_shared.pictures.photos import decode, read_photo
from spanwatch_shared.protocol.frames import Caption
from spanwatch_shared.zones import clean_zone

TAG = ExifTags.Base
LOCAL = {TAG.DateTimeOriginal: "2026:05:04 11:30:00"}
LENS = {TAG.FocalLengthIn35mmFilm: 173, TAG.ExifImageWidth: 400, TAG.ExifImageHeight: 300}  # 2,000 px
LASER = {"LRFStatus": "Normal", "LRFTargetDistance": "3.0"}


def photo(tags=None, gps=None, make="DJI", kind="JPEG", **xmp):
    exif = Image.Exif()
    exif[TAG.Make], exif[TAG.Model], exif[ExifTags.IFD.Exif] = make, "M3E\0\0", tags or {}
    if gps:
        exif[ExifTags.IFD.GPSInfo] = gps
    packet = " ".join(f'drone-dji:{name}="{value}"' for name, value in xmp.items()).encode()
    gray = np.random.default_rng(0).integers(0, 256, (300, 400), np.uint8)
    Image.fromarray(gray).save(file := io.BytesIO(), kind, exif=exif, xmp=packet)
    return file.getvalue()


def metadata(*arguments, **options):
    return decode("", photo(*arguments, **options)).metadata


@pytest.mark.parametrize(
    ("tags", "xmp", "zone", "hour"),
    [
        ({TAG.OffsetTimeOriginal: "+02:00"}, {"UTCAtExposure": "2026-05-04T07:30:00.000000"}, "Asia/Tokyo", 7),
        ({}, {"UTCAtExposure": "2026:05:04 07:30:00"}, None, 7),
        ({TAG.OffsetTimeOriginal: "+02:00"}, {"UTCAtExposure": ""}, "Asia/Tokyo", 9),
        ({TAG.OffsetTimeOriginal: "   :  "}, {}, "America/Chicago", 16),
        ({}, {}, None, None),
    ],
)
def test_time_comes_from_the_surest_source_and_is_never_taken_for_utc(tags, xmp, zone, hour):
    found = Caption("", timezone=zone).complete(metadata(LOCAL | tags, **xmp))
    assert found.captured_at == (hour and datetime(2026, 5, 4, hour, 30, tzinfo=UTC))


@pytest.mark.parametrize(
    ("typed", "zone"),
    [("america/new york", "America/New_York"), ("UTC", "UTC"), ("-05:00", "Etc/GMT+5"), ("UTC+2", "Etc/GMT-2")],
)
def test_zone_as_typed(typed, zone):
    assert clean_zone(typed) == zone


def test_unknown_zone_names_the_nearest():
    with pytest.raises(SpanwatchError, match="America/Chicago"):
        clean_zone("chicago")


def test_position_is_read_only_with_a_fix():
    def gps(degrees):
        return {1: "S", 2: (degrees, 0.0, 0.0), 3: "W", 4: (2 * degrees, 0.0, 0.0)}

    assert metadata(gps=gps(10.0)).position == (-10, -20)
    assert metadata(gps=gps(0.0)).position is None
    assert metadata(gps={1: "N", 2: (IFDRational(0, 0),) * 3, 3: "E", 4: (IFDRational(0, 0),) * 3}).position is None
    assert metadata(GpsLatitude="+46.5", GpsLongtitude="-91.25").position == (46.5, -91.25)


@pytest.mark.parametrize(
    ("tags", "xmp", "said", "expected"),
    [
        (LENS, LASER, {}, (1.5, "laser")),
        (LENS, LASER, {"distance_m": 9}, (1.5, "laser")),
        (LENS, LASER, {"mm_per_px": 0.2}, (0.2, "operator")),
        (LENS, {}, {"distance_m": 1}, (0.5, "distance")),
        (LENS | {TAG.DigitalZoomRatio: 2.0}, LASER, {}, (0.75, "laser")),
        (LENS, LASER | {"LRFStatus": "TooClose"}, {}, None),
        (LENS, {"RelativeAltitude": "+40.0"}, {}, None),
        (LENS | {TAG.ExifImageWidth: 4000, TAG.ExifImageHeight: 3000}, LASER, {}, None),
        ({}, LASER, {"distance_m": 1}, None),
    ],
)
def test_scale_and_its_source(tags, xmp, said, expected):
    scale = Caption("", **said).scale(metadata(tags, **xmp))
    assert (scale and (round(scale.mm_per_px, 2), scale.source)) == expected
    assert not scale or 0.05 < scale.error < 0.15


def test_digital_zoom_of_an_unknown_maker_gives_no_scale():
    assert metadata(LENS | {TAG.DigitalZoomRatio: 2.0}, make="Other").focal_px is None


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), st.dictionaries(st.integers(0, 150), st.integers(0, 255), min_size=1))
def test_broken_metadata_never_costs_the_picture(kind, damage):
    content = bytearray(whole := WHOLE[kind])
    for offset, value in damage.items():
        content[whole.index(b"MM\0*") + offset] = value
    assert decode("", bytes(content)).gray.size == 300 * 400


def test_real_photos(real_data):
    drone, thermal = (read_photo(real_data / "cameras" / name) for name in ("DJI_0025.JPG", "DJI_0006_R.JPG"))
    assert (drone.gray.shape, drone.thermal, drone.metadata.camera) == ((2250, 4000), False, "DJI FC300S")
    assert drone.metadata.position == pytest.approx((46.842775, -91.993825), abs=1e-5)
    assert (drone.metadata.captured_at, Caption("").scale(drone.metadata)) == (None, None)
    in_duluth = Caption("", timezone="America/Chicago").complete(drone.metadata)
    assert in_duluth.captured_at == datetime(2016, 6, 23, 21, 32, 50, tzinfo=UTC)
    assert drone.metadata.focal_px == pytest.approx(3.61 / 6.17 * 4000, rel=0.02)
    assert (thermal.thermal, thermal.metadata.distance_m) == (True, 79.572)
    assert thermal.metadata.captured_at == datetime(2022, 3, 24, 9, 37, 59, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "position", "time"),
    [
        ("air2s.srt", (41.424724, 2.234156), "2022-08-07 13:40:40"),
        ("matrice_300.srt", (36.6146, -6.112), "2022-06-21 16:06:17"),
        ("mavic_air.SRT", None, "2018-02-19 08:04:51"),
        ("mavic_mini.SRT", (48.0771, -121.7458), "None"),
        ("mavic_pro.SRT", (-20.2533, 149.0251), "2017-08-05 14:11:50"),
        ("p4_rtk.SRT", (-34.237922, -58.851745), "None"),
    ],
)
def test_real_subtitles_give_the_right_position_or_none(real_data, name, position, time):
    cues = subtitles.read_subtitles(real_data / "cameras" / name)
    found, local_time = subtitles.at(cues, 0)
    assert (found, str(local_time)[:19]) == (position, time)
    assert all(cue.position == pytest.approx(position, abs=0.02) if position else not cue.position for cue in cues)
    assert subtitles.at(cues, cues[-1].end_s + 5) == (None, None)


@pytest.mark.parametrize(
    "body",
    [
        "EV 0, RTK (-91.993800, 46.842800, 24), HOME (-91.994100, 46.843000, 190.20m), D 31.00m",
        "HOME (-91.9941, 46.8430, 190.20m), GPS (0.0, 0.0, 0), RTK (-91.9938, 46.8428, 24)",
        "RTK(46.8428,-91.9938,12.0M) BAROMETER:0.3M",
        "GPS(-91.9938, 46.8428)",
    ],
)
def test_position_in_subtitles_is_that_of_either_receiver_and_never_home(tmp_path, body):
    (path := tmp_path / "a.srt").write_text(f"1\n00:00:00,000 --> 00:00:01,000\n{body}\n")
    assert subtitles.at(subtitles.read_subtitles(path), 0)[0] == (46.8428, -91.9938)


WHOLE = {kind: photo(LOCAL | LENS, {1: "N", 2: (1.0, 2.0, 3.0)}, kind=kind) for kind in ("JPEG", "PNG", "WEBP")}
