import os

import pytest

from spanwatch_edge.sources.folders import Folders
from spanwatch_edge.sources.journal import Journal
from spanwatch_shared.protocol.frames import Caption


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "card").mkdir()
    (path := tmp_path / "card/a.jpg").write_bytes(b"1")
    return path


def watch(photo, **said):
    return Folders([photo.parent], Caption("B1", **said), Journal(photo.parents[1] / "journal"), watch=True)


def names(source, *times_s, take=True):
    found = []
    for time_s in times_s:
        found.append((shot := source.next(time_s)) and shot.name)
        if shot and take:
            source.taken(shot, time_s)
    return found


def test_watched_file_is_taken_once_it_stops_growing_and_again_if_it_changes(photo):
    source = watch(photo)
    assert source.next(0) is None
    photo.write_bytes(b"12")
    assert names(source, 10, 20, 30) == [None, "a.jpg", None]
    before = photo.stat()
    photo.unlink()
    photo.write_bytes(b"345")
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert names(source, 80, 90) == [None, "a.jpg"]


def test_restart_skips_what_was_spooled_and_nothing_else(photo):
    assert names(watch(photo), 0, 10, take=False) == [None, "a.jpg"]
    assert names(watch(photo), 0, 10) == [None, "a.jpg"]
    with (photo.parents[1] / "journal").open("ab") as journal:
        journal.write(b"torn")
    photo.with_name("older.jpg").touch()
    os.utime(photo.with_name("older.jpg"), (0, 0))
    assert names(watch(photo), 0, 10, 20) == [None, "older.jpg", None]
    assert names(watch(photo), 0, 10) == [None, None]
    assert names(watch(photo, mm_per_px=0.2), 0, 10) == [None, "a.jpg"]


def test_file_that_was_given_up_is_taken_again_after_a_pause_or_a_restart(photo):
    names(source := watch(photo), 0, 10)
    source.take_again({photo}, 30)
    assert names(watch(photo), 0, 10, take=False) == [None, "a.jpg"]
    assert names(source, 40, 70) == [None, "a.jpg"]


def test_file_whose_writer_pauses_is_no_error_until_it_stays_so(photo):
    source = watch(photo)
    source.next(0)
    assert not source.failed(source.next(5), 5)
    assert source.next(20) is None
    assert source.failed(source.next(31), 31)
    assert names(source, 40, 100) == [None, None]


def test_drones_video_waits_for_its_subtitles(photo):
    video = photo.rename(photo.with_name("DJI_1.MP4"))
    assert (names(source := watch(photo), 0, 10), source.left) == ([None, None], 0)
    video.with_suffix(".SRT").touch()
    assert (names(source, 20, 30), source.left) == ([None, None], 1)
