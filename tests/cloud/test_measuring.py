from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.vision.measuring.measures import measure
from spanwatch_cloud.vision.measuring.trace import Trace
from tests.support.cracks import cover_of, draw_known_crack, in_band, length_of, meander, trace_whole


@cache
def concrete(width=512, height=512):
    return draw_concrete(1, width, height, 0)


def winding(angle_deg=30, length_px=380, centre=(256, 256)):
    return meander(np.random.default_rng(0), centre, angle_deg, length_px, wander=0.5)


def long_crack(width_px, **look):
    """Across five tiles. `width_px` takes the distance from its middle."""
    path = winding(0, 1200, (640, 256))
    return path, crack(path, width_px(4 * np.abs(np.arange(len(path)) - 150)), (1280, 512), **look)


def crack(path, width_px=4, size=(512, 512), **look):
    return draw_known_crack(concrete(*size), path, width_px, **look)


def test_a_drawn_crack_covers_exactly_its_width():
    cover = cover_of((300, 300), [(40.3, 50), (260, 210.7)], 3.3)
    assert cover.sum() == pytest.approx(3.3 * length_of([(40.3, 50), (260, 210.7)]) + np.pi * 1.65**2, rel=0.005)


@pytest.mark.parametrize(("width_px", "angle_deg"), [(3, 20), (3.5, 135), (5, 90), (9, 0), (16, 60), (30, 160)])
@pytest.mark.parametrize(("contrast", "blur_px"), [(0.35, 0.5), (0.85, 1.2)])
def test_known_width_and_length_are_measured(width_px, angle_deg, contrast, blur_px):
    path = winding(angle_deg)
    found = measure(trace_whole(crack(path, width_px, contrast=contrast, blur_px=blur_px)))
    assert found.length_px == pytest.approx(length_of(path), rel=0.05, abs=1.2 * width_px)
    for width in (found.typical, found.greatest):
        assert width.best == pytest.approx(width_px, abs=0.5, rel=0.03)
        assert width.low <= width_px <= width.high


def test_a_dark_crack_of_two_pixels_gets_a_figure():
    assert measure(trace_whole(crack(winding(), 2, contrast=0.8))).greatest.best == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize(("contrast", "blur_px"), [(0.7, 0), (0.6, 0.5), (0.8, 1)])
def test_a_dark_crack_of_two_and_a_half_pixels_gets_a_figure(contrast, blur_px):
    found = measure(trace_whole(crack(winding(), 2.5, contrast=contrast, blur_px=blur_px)))
    assert (found.typical.best, found.greatest.best) == pytest.approx((2.5, 2.5), abs=0.5)


@pytest.mark.parametrize("width_px", [0.7, 1.3, 1.6])
@pytest.mark.parametrize(("contrast", "blur_px"), [(0.75, 0.7), (0.9, 0.4), (0.6, 1), (0.8, 1.4)])
def test_a_hairline_gets_only_a_range(width_px, contrast, blur_px):
    found = measure(trace_whole(crack(winding(), width_px, contrast=contrast, blur_px=blur_px)))
    for width in (found.typical, found.greatest):
        assert width.best is None
        assert width.low <= width_px <= width.high < 2 + 1.5 * blur_px


@pytest.mark.parametrize(("contrast", "greatest_px"), [(0.2, None), (0.7, pytest.approx(6, abs=0.5))])
def test_a_hairline_is_wide_where_it_opens_but_not_where_a_pale_stain_carries_it_on(contrast, greatest_px):
    path, _ = long_crack(lambda _: 1)
    gray = draw_known_crack(crack(path[:220], 1.3, (1280, 512), contrast=0.7), path[220:], 6, contrast=contrast)
    assert measure(trace_whole(gray)).greatest.best == greatest_px


@pytest.mark.parametrize("gain", [0.6, 1.2], ids=["damp", "limy"])
@pytest.mark.parametrize("band_px", [20, 50])
def test_a_hairline_in_a_band_keeps_its_own_width(gain, band_px):
    path = winding()
    found = measure(trace_whole(draw_known_crack(in_band(concrete(), path, band_px, gain), path, 1.5)))
    assert found.greatest.low <= 1.5 <= found.greatest.high < 3


def test_faint_marks_of_boards_beside_a_crack_are_not_traced():
    path, marks = winding(90), np.zeros((512, 512), np.float32)
    for y in (40, 200, 330, 480):
        marks += cover_of(marks.shape, [(-10, y), (520, y + 12)], 2.5)
    marks *= 1 + 0.3 * np.sin(np.arange(512) / 7)
    gray = cv2.convertScaleAbs(crack(path, 2, contrast=0.4) * (1 - 0.16 * cv2.GaussianBlur(marks, (0, 0), 0.8)))
    assert measure(trace_whole(gray)).length_px == pytest.approx(length_of(path), rel=0.1)


@pytest.mark.parametrize("contrast", [0.3, 0.7])
def test_a_straight_line_is_traced_only_where_a_person_has_marked_it(contrast):
    gray = crack([(60, 40), (75, 470)], 2, contrast=contrast)
    assert trace_whole(gray).lines == ()
    assert measure(trace_whole(gray, marked=[0, 2])).length_px == pytest.approx(430, rel=0.05)


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 150])
def test_direction_is_counter_clockwise_from_horizontal(angle_deg):
    found = measure(
        trace_whole(crack(meander(np.random.default_rng(0), (210, 210), angle_deg, 300, wander=0)), range(4))
    )
    assert 0 <= found.direction_deg < 180
    assert abs((found.direction_deg - angle_deg + 90) % 180 - 90) < 1


def test_a_stretch_that_really_widens_is_rated_and_its_place_is_given():
    path, gray = long_crack(lambda away_px: np.where(away_px <= 150, 10, 2))
    found = measure(trace_whole(gray))
    assert found.typical.high < 3
    assert found.greatest.best == pytest.approx(10, rel=0.05)
    assert KDTree(path[120:180]).query(found.width_at)[0] < 4


@pytest.mark.parametrize(("length_px", "across_px"), [(0, 20), (0, 50), (60, 12), (110, 9)])
def test_a_hole_or_a_chipped_edge_is_not_the_rated_width(length_px, across_px):
    path, _ = long_crack(lambda _: 1)
    gray = long_crack(lambda away_px: np.where(away_px <= length_px / 2, across_px, 4))[1]
    found = measure(trace_whole(draw_known_crack(gray, path[[150, 150]], across_px)))
    assert found.greatest.best == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize("width_px", [3, 20])
def test_a_line_keeps_to_the_middle_and_ends_at_the_tips(width_px):
    path = winding()
    (line,) = trace_whole(crack(path, width_px)).lines
    assert line.dtype == np.float32
    assert np.median(np.hypot(*np.diff(line[:, :2], axis=0).T)) == pytest.approx(4, abs=0.3)
    assert (
        KDTree(np.linspace(path[:-1], path[1:], 20).reshape(-1, 2)).query(line[:, :2])[0].mean() < 0.2 + width_px / 30
    )
    assert KDTree(line[[0, -1], :2]).query(path[[0, -1]])[0].max() < 5 + width_px / 5


def test_a_crack_along_a_tile_border_is_one_line():
    y = np.arange(40, 470, 4)
    trace = trace_whole(crack(np.c_[255.5 + 4 * np.sin(y / 23) + 2.5 * np.sin(y / 6.1) + np.sin(y), y], 6))
    assert len(trace.lines) == 1
    assert measure(trace).greatest.best == pytest.approx(6, abs=0.5)


def test_overlapping_last_tiles_do_not_count_twice():
    path = winding(130, 300, (150, 165))
    assert measure(trace_whole(crack(path, size=(300, 330)))).length_px == pytest.approx(length_of(path), rel=0.05)


def test_a_branch_is_a_line_of_its_own_that_meets_the_stem():
    stem, branch = winding(0), meander(np.random.default_rng(2), (0, 0), -70, 170, wander=0.8)
    longest, other = trace_whole(draw_known_crack(crack(stem, 6), branch - branch[0] + stem[45], 4)).lines
    assert length_of(longest[:, :2]) + length_of(other[:, :2]) == pytest.approx(380 + 170, rel=0.05)
    assert KDTree(longest[:, :2]).query(other[[0, -1], :2])[0].min() < 8


def test_a_frame_smaller_than_a_tile_is_not_traced_into_its_mirror():
    path = winding(10, 170, (75, 50))
    path = path[(path[:, 0] > -1) & (path[:, 0] < 150)]
    assert measure(trace_whole(crack(path, size=(150, 100)))).length_px == pytest.approx(length_of(path), rel=0.1)


@pytest.mark.parametrize("shape", [(256, 256), (1, 1), (3, 700)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_has_no_measures(shape, level):
    assert measure(trace_whole(np.full(shape, level, np.uint8))) is None


def test_sound_concrete_and_the_edge_of_a_shadow_have_no_lines():
    shaded = concrete().copy()
    shaded[:, 200:] //= 2
    assert trace_whole(concrete()).lines == trace_whole(shaded).lines == ()


@pytest.mark.parametrize(
    "change",
    [np.rot90, np.fliplr, lambda gray: gray // 2, lambda gray: (255 * (gray / 255) ** 1.3).astype(np.uint8)],
    ids=["turned", "mirrored", "darker", "gamma"],
)
def test_measures_survive_a_change_of_view(change):
    gray = crack(winding(), 5)
    before, after = (measure(trace_whole(np.ascontiguousarray(each))) for each in (gray, change(gray)))
    assert after.greatest.best == pytest.approx(before.greatest.best, abs=0.25)
    assert after.length_px == pytest.approx(before.length_px, abs=6)


def test_a_trace_is_the_same_after_packing():
    trace = trace_whole(draw_known_crack(crack(winding()), winding(0, 200, (140, 60)), 3))
    unpacked = Trace.unpack(trace.pack())
    assert len(unpacked.lines) == 2
    for line, same in zip(trace.lines, unpacked.lines, strict=True):
        assert np.isnan(line[0, 2])
        np.testing.assert_array_equal(line, same, strict=True)
    assert measure(unpacked) == measure(trace)
    assert len(trace.pack()) < sum(line.nbytes for line in trace.lines) / 2
    assert Trace.unpack(Trace(()).pack()).lines == ()
