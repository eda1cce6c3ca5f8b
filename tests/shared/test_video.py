from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
import pytest

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.quality import assess_quality
from spanwatch_shared.pictures.shots import shots_in
from spanwatch_shared.pictures.video_clock import start_time
from spanwatch_shared.protocol.frames import Caption
from tests.support.cameras import write_video
from tests.support.scenes import exposure, wall, with_line
from tests.support.spoil import shaken

SIZE = (640, 480)
SUBTITLES = """1
00:00:00,000 --> 00:00:01,000
2026.05.04 11:30:00
GPS(10.5,60.25,16) BAROMETER:1.9

2
00:00:01,000 --> 00:00:02,000
2026.05.04 11:30:01
GPS(0.0000,0.0000,0) BAROMETER:1.9
"""


def pan(frames, step_px):
    return [wall(3, 0, 4000, 480)[:, step_px * n :][:, :640] for n in range(frames)]


def times(path):
    return [round(shot.time_s, 1) for shot in shots_in([path])]


def film(path, grays, tags=(), aspect=1, sound_s=0, first_frame=0, rotation=0):
    with av.open(str(path), "w") as container:
        container.metadata.update(tags)
        video = container.add_stream("libx264", 10, {"crf": "14", "preset": "ultrafast"})
        codec = video.codec_context
        (codec.height, codec.width), codec.sample_aspect_ratio = grays[0].shape, Fraction(aspect)
        video.set_display_rotation(rotation)
        audio = container.add_stream("aac", 8000, layout="mono") if sound_s else None
        for number, gray in enumerate(grays, first_frame):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(gray), "gray")
            frame.pts = number
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    return path


def test_sharpest_frame_of_each_stretch_is_picked(tmp_path):
    frames = [frame if n in (4, 17) else shaken(frame, 9, 0) for n, frame in enumerate(pan(20, 12))]
    assert times(write_video(tmp_path / "a.mp4", frames)) == [0.4, 1.7]


def test_hover_gives_one_frame_until_something_new_shows(tmp_path):
    scenes = [wall()] * 30 + [with_line(wall(), 2, 0.5)] * 20
    frames = [exposure(scene, shift=(n % 3, 0), size=SIZE) for n, scene in enumerate(scenes)]
    first, second = times(write_video(tmp_path / "a.mp4", frames))
    assert first < 1 < 3 <= second


def test_fast_pan_leaves_no_gap(tmp_path):
    picked = [0, *times(write_video(tmp_path / "a.mov", pan(30, 100))), 2.9]
    assert 1000 * np.diff(picked).max() < 640
    assert (picked[-2], len(picked) < 20) == (2.9, True)


def test_short_scene_between_cuts_is_kept_and_a_blank_stretch_is_reported_once(tmp_path):
    frames = [wall(0)[:480, :640]] * 4 + [wall(1)[:480, :640]] * 3 + [wall(2)[:480, :640]] * 10
    shots = shots_in([write_video(tmp_path / "a.mkv", frames + [np.full((480, 640), 128, np.uint8)] * 40)])
    assert [assess_quality(shot.photo().gray).unusable for shot in shots] == [None, None, None, "blank"]


def test_position_and_time_come_from_the_subtitles_and_the_picture_is_upright(tmp_path):
    (tmp_path / "dji_1.SRT").write_text(SUBTITLES, "utf-8-sig", newline="\r\n")
    frames = [pan(1, 0)[0]] * 10 + [wall()[:480, :640]] * 10
    first, second = (shot.photo() for shot in shots_in([write_video(tmp_path / "DJI_1.MP4", frames, rotation=90)]))
    assert (first.metadata.position, second.metadata.position) == ((60.25, 10.5), None)
    assert second.metadata.local_time == datetime.fromisoformat("2026-05-04 11:30:01")
    assert first.name.startswith("DJI_1.MP4#t=0.")
    assert np.abs(first.gray - np.rot90(frames[0]).astype(int)).mean() < 3


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_video_that_is_cut_off_gives_what_it_has_and_says_so(tmp_path, name, options):
    path = write_video(tmp_path / name, pan(60, 20), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    *good, last = shots_in([path])
    assert len(good) >= 2
    with pytest.raises(UnreadableError, match=r"cut off after [23] s"):
        last.content()


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", {"sound_s": 6}), ("a.mp4", {"sound_s": 6}), ("a.ts", {"sound_s": 6}), ("a.mkv", {"first_frame": 50})],
)
def test_video_that_is_shorter_than_its_file_is_whole(tmp_path, name, options):
    assert all(shot.photo() for shot in shots_in([film(tmp_path / name, pan(10, 20), **options)]))


def test_video_with_sound_that_is_cut_off_says_so(tmp_path):
    path = film(tmp_path / "a.mkv", pan(30, 20), sound_s=6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnreadableError, match="cut off"):
        list(shots_in([path]))[-1].content()


@pytest.mark.parametrize(
    ("name", "aspect", "rotation", "shape"),
    [("a.mp4", 2, 0, (480, 1280)), ("a.ts", 0.5, 0, (960, 640)), ("a.mp4", 2, 90, (1280, 480))],
)
def test_pixels_are_made_square(tmp_path, name, aspect, rotation, shape):
    (shot,) = shots_in([film(tmp_path / name, pan(1, 0) * 3, aspect=aspect, rotation=rotation)])
    assert shot.photo().gray.shape == shape


def test_tag_that_is_not_utf8_does_not_cost_the_video(tmp_path):
    path = film(tmp_path / "a.mkv", pan(1, 0), {"title": "Brucke"})
    path.write_bytes(path.read_bytes().replace(b"Brucke", "Brücke".encode("latin-1")))
    assert [shot.photo().gray.shape for shot in shots_in([path])] == [(480, 640)]


CREATED = {"creation_time": "2026-05-04T21:30:00.000000Z"}


@pytest.mark.parametrize(
    ("name", "clock", "day", "hour"),
    [("GX010001.MP4", None, 5, 2), ("GX010001.MP4", "utc", 4, 21), ("a.mp4", None, 4, 21), ("a.mp4", "local", 5, 2)],
)
def test_video_clock_is_local_for_a_gopro_or_when_the_operator_says_so(tmp_path, name, clock, day, hour):
    copy = film(tmp_path / "1.mp4", pan(1, 0), CREATED)
    (shot,) = shots_in([copy], clock, {copy: f"DCIM/{name}"})
    metadata = Caption("", timezone="America/Chicago").complete(shot.photo().metadata)
    assert metadata.captured_at == datetime(2026, 5, day, hour, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "tags", "local"),
    [
        ("pier.mp4", {"handler_name": "\x0bGoPro H.265"}, True),
        ("pier.mp4", {"firmware": "HD9.01.01.72.00"}, True),
        ("GOPR0042 (1).MP4", {}, True),
        ("GX010001.MP4", {"firmware": "H22.01.01.10.00", "timecode": "21:30:41:07"}, True),
        ("GX010001.MP4", {"firmware": "H22.01.02.32.00", "timecode": "16:29:58:07"}, False),
        ("GX010001.MP4", {"firmware": "H23.01.02.20.00", "handler_name": "GoPro H.265"}, False),
        ("DJI_0001.MP4", {"handler_name": "DJI.AVC"}, False),
        ("MOV001.AVI", {"creation_time": "2026-05-04 21:30:00"}, True),
    ],
)
def test_cameras_that_write_local_time_are_known_by_their_tags(name, tags, local):
    assert start_time(name, CREATED | tags).isoformat() == "2026-05-04T21:30:00" + ("" if local else "+00:00")


@pytest.mark.parametrize("content", [b"", b"junk" * 999, b"ffconcat version 1.0\nfile real.mp4\n"])
def test_file_that_is_no_video_is_refused(tmp_path, content):
    write_video(tmp_path / "real.mp4", pan(2, 0))
    (path := tmp_path / "a.mp4").write_bytes(content)
    (shot,) = shots_in([path])
    with pytest.raises(UnreadableError):
        shot.content()
