import numpy as np
import pytest

from spanwatch_shared.pictures.change import has_changed
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import decode, read_photo
from tests.support.scenes import snapshot, wall, with_line


@pytest.fixture(params=["drawn", "deck", "wall"])
def concrete(request):
    if request.param == "drawn":
        return wall(2, 1)
    photos = find_photos([request.getfixturevalue("real_data") / "sdnet/train"])
    return read_photo(next(path for path in photos if request.param in path.name)).gray[1000:1900, 1500:2600]


def changed(before, after, **options):
    return has_changed(decode("", snapshot(before)).gray, decode("", snapshot(after, **options)).gray, 0.01)


def test_noise_light_and_shake_are_no_change(concrete):
    cracked = with_line(concrete, 4, 0.7)
    for options in ({}, {"light": 0.6}, {"light": 1.2}, {"shift": (2.5, -1.3)}):
        assert not changed(cracked, cracked, **options), options


def test_new_hairline_and_growth_are_changes(concrete):
    assert changed(concrete, with_line(concrete), light=0.8, shift=(1.5, 0.5))
    assert changed(with_line(concrete, 3, 0.6), with_line(concrete, 4, 0.6))
    assert changed(with_line(concrete, 2, 0.5), with_line(concrete, 2, 0.5, length_px=160))


def test_another_scene_or_size_is_a_change():
    assert changed(wall(0), wall(1))
    assert changed(wall(0), wall(0), shift=(30, 0))
    assert has_changed(wall(), wall()[:800], 0.01)
    assert has_changed(np.full((500, 500), 90, np.uint8), wall()[:500, :500], 0.01)
