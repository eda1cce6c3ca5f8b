from spanwatch_edge.sources.folders import Folders


def test_watched_file_is_taken_once_it_stops_growing_and_only_once(tmp_path):
    source, photo = Folders([tmp_path], watch=True), tmp_path / "a.jpg"
    photo.write_bytes(b"1")
    assert source.next(0) is None
    photo.write_bytes(b"12")
    assert [source.next(time_s) for time_s in (10, 20, 30)] == [None, photo, None]
    source.again_later(photo, 30)
    assert [source.next(time_s) for time_s in (40, 70)] == [None, photo]
    photo.chmod(0o400)
    assert [source.next(time_s) for time_s in (80, 90)] == [None, photo], "it may have become readable"
