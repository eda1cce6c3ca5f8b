from datetime import datetime

import numpy as np
import pytest

from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.quality import judge
from spanwatch_shared.pictures.shots import shots_in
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
    assert [judge(shot.photo().gray).unusable for shot in shots] == [None, None, None, "blank"]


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


@pytest.mark.parametrize("content", [b"", b"junk" * 999, b"ffconcat version 1.0\nfile real.mp4\n"])
def test_file_that_is_no_video_is_refused(tmp_path, content):
    write_video(tmp_path / "real.mp4", pan(2, 0))
    (path := tmp_path / "a.mp4").write_bytes(content)
    (shot,) = shots_in([path])
    with pytest.raises(UnreadableError):
        shot.content()
