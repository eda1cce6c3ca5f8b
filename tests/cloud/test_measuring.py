from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.training.line_samples import Line, LinedPicture, TileStock, make_lined
from spanwatch_cloud.vision.measuring.measures import measure
from spanwatch_cloud.vision.measuring.trace import Trace, trace_runs
from spanwatch_cloud.vision.measuring.valleys import remembered
from spanwatch_shared.signatures.tiles import Grid, grid_of
from tests.support.cracks import cover_of, draw_known_crack, evidence_of, length_of, meander, trace_whole

ACROSS_THREE_TILES = [(30, 100), (740, 140)]


@cache
def concrete(width=512, height=512):
    return draw_concrete(1, width, height, 0)


def winding(angle_deg=30, length_px=380):
    return meander(np.random.default_rng(0), (256, 256), angle_deg, length_px)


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
    assert found.length_px == pytest.approx(length_of(path), rel=0.05)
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
    path = winding()
    gray = draw_known_crack(crack(path[:70], 1.3, contrast=0.7), path[70:], 6, contrast=contrast)
    assert measure(trace_whole(gray)).greatest.best == greatest_px


def test_faint_marks_of_boards_beside_a_crack_are_not_traced():
    path, marks = winding(90), np.zeros((512, 512), np.float32)
    for y in (40, 200, 330, 480):
        marks += cover_of(marks.shape, [(-10, y), (520, y + 12)], 2.5)
    marks *= 1 + 0.3 * np.sin(np.arange(512) / 7)
    gray = cv2.convertScaleAbs(crack(path, 2, contrast=0.4) * (1 - 0.16 * cv2.GaussianBlur(marks, (0, 0), 0.8)))
    assert measure(trace_whole(gray)).length_px == pytest.approx(length_of(path), rel=0.1)


@pytest.mark.parametrize("contrast", [0.12, 0.7])
def test_a_straight_line_is_traced_where_it_is_all_that_was_sighted(contrast):
    path = [(60, 40), (75, 470)]
    assert measure(trace_whole(crack(path, 2, contrast=contrast))).length_px == pytest.approx(430, rel=0.05)


def test_a_second_tracing_reuses_only_what_has_not_changed():
    gray = crack([(30, 100), (990, 140)], size=(1024, 256))
    trace_runs(grid_of(gray), evidence_of(gray, [0, 1, 2]), [[0]])
    hits = remembered.cache_info().hits
    again = trace_runs(grid_of(gray), evidence_of(gray), [[0]])
    assert remembered.cache_info().hits == hits + 2
    remembered.cache_clear()
    assert trace_runs(grid_of(gray), evidence_of(gray), [[0]]) == again


def test_the_lines_of_the_segmenters_samples_lie_on_their_cracks():
    path, rng = meander(np.random.default_rng(0), (128, 128), 20, 220), np.random.default_rng(0)
    stock = TileStock([concrete(256, 256)], [LinedPicture(crack(path, size=(256, 256)), [Line(path, 4)], False)])
    samples = [sample for _ in range(12) if (sample := make_lined(rng, stock)).lines]
    assert {sample.whole for sample in samples} == {False, True}
    for gray, lines, *_ in samples:
        x, y = np.vstack([line.xy[((line.xy > 0) & (line.xy < 255)).all(axis=1)] for line in lines]).round().T
        assert np.mean((gray < cv2.blur(gray, (61, 61)))[y.astype(int), x.astype(int)]) > 0.7


@pytest.mark.parametrize("angle_deg", [0, 30, 90, 150])
def test_direction_is_counter_clockwise_from_horizontal(angle_deg):
    found = measure(trace_whole(crack(meander(np.random.default_rng(0), (250, 250), angle_deg, 300, wander=0))))
    assert 0 <= found.direction_deg < 180
    assert abs((found.direction_deg - angle_deg + 90) % 180 - 90) < 1


def test_a_wide_stretch_is_the_greatest_width():
    path = winding()
    cover = np.maximum(cover_of((512, 512), path, 4), cover_of((512, 512), path[40:56], 7))
    found = measure(trace_whole(cv2.convertScaleAbs(concrete() * (1 - 0.6 * cover))))
    assert found.typical.best == pytest.approx(4, abs=0.3)
    assert found.greatest.best == pytest.approx(7, abs=0.5)


def test_a_pit_is_not_the_greatest_width():
    path = winding()
    found = measure(trace_whole(draw_known_crack(crack(path), path[[50, 50]], 20)))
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
    assert KDTree(line[[0, -1], :2]).query(path[[0, -1]])[0].max() < 5


def test_a_crack_along_a_tile_border_is_one_line():
    trace = trace_whole(crack([(255.5, 40), (255.5, 470)], 6))
    assert len(trace.lines) == 1
    assert measure(trace).greatest.best == pytest.approx(6, abs=0.3)


def test_overlapping_last_tiles_do_not_count_twice():
    path = [(20, 30), (280, 310)]
    assert measure(trace_whole(crack(path, size=(300, 330)))).length_px == pytest.approx(length_of(path), rel=0.03)


def test_a_branch_is_a_line_of_its_own_that_meets_the_stem():
    stem, branch = [(40, 200), (470, 230)], [(255, 215), (330, 380)]
    longest, other = trace_whole(draw_known_crack(crack(stem, 6), branch, 3)).lines
    assert length_of(longest[:, :2]) + length_of(other[:, :2]) == pytest.approx(431 + 181, rel=0.04)
    assert KDTree(longest[:, :2]).query(other[[0, -1], :2])[0].min() < 6


def test_a_missing_tile_is_asked_for_and_then_joins_two_runs():
    gray = crack(ACROSS_THREE_TILES, size=(768, 512))
    traced, wanted = trace_runs(grid_of(gray), evidence_of(gray, [0, 2]), [[0], [2]])
    assert ([each.runs for each in traced], wanted) == ([(0,), (1,)], [1])
    (joined,), wanted = trace_runs(grid_of(gray), evidence_of(gray, [0, 1, 2]), [[0], [2]])
    assert (joined.runs, wanted) == ((0, 1), [])
    assert measure(joined.trace).length_px == pytest.approx(length_of(ACROSS_THREE_TILES), rel=0.02)


def test_a_tile_that_holds_half_the_width_is_asked_for():
    gray = crack([(253, 30), (253, 220)], 10)
    assert trace_runs(grid_of(gray), evidence_of(gray, [0]), [[0]])[1] == [1]


def test_nothing_is_asked_for_beyond_a_tip_or_the_frame():
    gray = crack([(-10, 100), (200, 140)])
    (traced,), wanted = trace_runs(grid_of(gray), evidence_of(gray, [0]), [[0]])
    assert (len(traced.trace.lines), wanted) == (1, [])


def test_a_run_without_pixels_has_an_empty_trace():
    gray = crack(ACROSS_THREE_TILES, size=(768, 512))
    traced, _ = trace_runs(grid_of(gray), evidence_of(gray, [0]), [[5], [0, 1]])
    assert [(each.runs, len(each.trace.lines)) for each in traced] == [((0,), 0), ((1,), 1)]
    assert trace_runs(grid_of(gray), {}, [[0]])[0][0].trace == Trace(())
    assert trace_runs(grid_of(gray), evidence_of(gray), []) == ([], [])


def test_a_frame_smaller_than_a_tile_is_not_traced_into_its_mirror():
    path = [(0, 20), (149, 80)]
    assert measure(trace_whole(crack(path, size=(150, 100)))).length_px == pytest.approx(length_of(path), rel=0.06)


@pytest.mark.parametrize("shape", [(256, 256), (1, 1), (3, 700)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_has_no_measures(shape, level):
    assert measure(trace_whole(np.full(shape, level, np.uint8))) is None


def test_sound_concrete_and_the_edge_of_a_shadow_have_no_lines():
    shaded = concrete().copy()
    shaded[:, 200:] //= 2
    assert trace_whole(concrete()).lines == trace_whole(shaded).lines == ()


def test_the_place_in_a_huge_frame_does_not_matter():
    pixels = evidence_of(crack([(30, 40), (220, 200)]), [0])
    (near,), _ = trace_runs(Grid(16_384, 12_288), pixels, [[0]])
    (far,), _ = trace_runs(Grid(16_384, 12_288), {3071: pixels[0]}, [[3071]])
    np.testing.assert_allclose(far.trace.lines[0] - [16_128, 12_032, 0], near.trace.lines[0], atol=0.05)


def test_the_order_of_the_tiles_does_not_matter():
    gray = crack(winding(), size=(500, 480))
    forward, backward = (
        trace_runs(grid_of(gray), evidence_of(gray, order), [[0, 3]]) for order in (range(4), [3, 2, 1, 0])
    )
    assert forward[0][0].trace.lines
    assert forward == backward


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
    trace = trace_whole(draw_known_crack(crack(winding()), [(60, 60), (200, 90)], 3))
    unpacked = Trace.unpack(trace.pack())
    assert len(unpacked.lines) == 2
    for line, same in zip(trace.lines, unpacked.lines, strict=True):
        assert np.isnan(line[0, 2])
        np.testing.assert_array_equal(line, same, strict=True)
    assert measure(unpacked) == measure(trace)
    assert len(trace.pack()) < sum(line.nbytes for line in trace.lines) / 2
    assert Trace.unpack(Trace(()).pack()).lines == ()
