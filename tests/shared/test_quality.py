import numpy as np
import pytest

from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.masks import paint
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.pictures.quality import Skip, assess_quality, caveats
from tests.support.scenes import wall, with_line
from tests.support.spoil import SPOILERS, as_saved, defocused, noisy

TOP_THIRD = (((0, 0), (100, 0), (100, 33), (0, 33)),)


@pytest.mark.parametrize(("level", "reason"), [(3, "too dark"), (128, "blank"), (255, "blown out")])
def test_a_picture_that_could_show_nothing_is_unusable(level, reason):
    assert assess_quality(np.full((500, 500), level, np.uint8)).unusable == reason


@pytest.mark.parametrize(
    ("spoiler", "reason"),
    [
        ("half as bright", None),
        ("1.4 times as bright", None),
        ("defocus 1 px", None),
        ("defocus 3 px", "blurred"),
        ("defocus 8 px", "blurred"),
        ("motion 31 px", "blurred"),
        ("fog leaving 30%", "fogged"),
        ("night", "too dark"),
        ("covered, with noise", "blank"),
    ],
)
def test_spoilt_real_concrete_is_refused_with_the_reason(real_data, spoiler, reason):
    gray = read_photo(find_photos([real_data / "sdnet/train"])[0]).gray[1024:2048, 1024:2048]
    assert assess_quality(as_saved(SPOILERS[spoiler](gray.astype(np.float32)))).unusable == reason


def test_real_smooth_concrete_is_not_refused(real_data):
    crops = find_photos([real_data / "metu"])[::8]
    assert np.mean([assess_quality(read_photo(path).gray).unusable is not None for path in crops]) <= 0.02


def test_smooth_concrete_with_a_straight_joint_or_a_brushed_finish_is_sharp():
    jointed = wall().copy()
    jointed[::128] //= 3
    grooves = 12 * np.random.default_rng(0).standard_normal((1, 1100))
    for gray in (wall(), jointed, as_saved(noisy(wall() + grooves, 5))):
        assert not assess_quality(gray).skipped.any()
        assert assess_quality(gray).unusable is None


@pytest.mark.parametrize(
    ("spoil", "skip"),
    [(lambda part: defocused(part, 4), None), (lambda part: part // 20, Skip.DARK), (lambda part: 255, Skip.BLOWN)],
)
def test_only_the_usable_part_counts(spoil, skip):
    gray = wall(1, 0, 1024, 768).copy()
    gray[:, 512:] = spoil(gray[:, 512:])
    skipped = assess_quality(gray).skipped.reshape(3, 4)
    assert not skipped[:, :2].any()
    assert skipped[:, 2:].all()
    assert skip is None or (skipped[:, 2:] == skip).all()
    assert caveats(skipped.tobytes(), None)[0].startswith("6 of 12 tiles not inspected")


def test_coarse_frame_names_the_narrowest_crack_that_it_could_show():
    assert caveats(b"", 0.3) == caveats(b"", None) == []
    assert caveats(b"", 0.8) == ["too coarse for a 0.3 mm crack: the narrowest that it could show is 0.80 mm"]


def test_painted_picture_does_not_depend_on_any_masked_pixel():
    masks = (*TOP_THIRD, ((40, 10), (60, 10), (50, 70)), ((90, 90), (100, 90), (100, 100), (90, 100)))
    secret = with_line(wall()).copy()
    other = secret.copy()
    other[:297], other[810:, 990:], other[300:400, 530:570] = 0, 255, 7
    assert np.array_equal(paint(secret, masks), paint(other, masks))
    assert np.array_equal(paint(secret, masks)[640:800], secret[640:800])
    skipped = assess_quality(paint(secret, masks), masks=masks).skipped
    assert skipped.tolist() == [Skip.MASKED] * 5 + [Skip.NONE] * 15
