"""Photos are placed on surfaces, and never where they might not lie."""

import cv2
import numpy as np
import pytest
from sqlalchemy import select

from spanwatch_cloud.actions import calibrating, corrections, elements
from spanwatch_cloud.operations.retention import prune
from spanwatch_cloud.queries.maps import maps_of
from spanwatch_cloud.queries.quantities import place_on_element
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.vision.adjustment import Pose, adjust, upright
from spanwatch_cloud.vision.registration import corners_of, transform_points
from spanwatch_cloud.vision.ties import Tie
from spanwatch_shared.errors import SpanwatchError
from tests.cloud.survey import SCALED, add, stream
from tests.support.actions import do
from tests.support.flights import (
    CRACK,
    CRACK_PX,
    SIZE,
    View,
    face,
    flight,
    photograph,
    plan_flight,
    view_at,
    with_formwork,
)
from tests.support.models import site_photo


def surfaces(site, *options):
    return site.json("map", "B1", "--json", *options)


def sizes(site):
    return [each["photos"] for each in surfaces(site)]


def frame_ids(store):
    with store.reading() as session:
        return session.scalars(select(FrameRow.id).order_by(FrameRow.id)).all()


def test_flight_is_one_surface_with_one_line_for_its_crack(any_site):
    (finding,) = add(any_site, *flight())
    (surface,) = surfaces(any_site)
    assert (surface["photos"], surface["changed_length_mm"], surface["holes_m2"]) == (len(flight()), None, 0)
    assert surface["crack_length_mm"] == finding["length_mm"] == pytest.approx(CRACK_PX * 0.1, rel=0.04)
    assert finding["sightings"] >= 3
    assert surface["inspected_m2"] == pytest.approx(2100 * 512 * 1e-8, rel=0.1)


def test_photos_in_any_order_and_by_any_way_come_together(site, drone):
    photos = flight(cracks=())
    add(site, *photos[::2][::-1])
    for each in photos[1::2]:
        stream(drone, each)
    assert sizes(site) == [len(photos)]


def test_error_does_not_build_up_along_a_strip_of_a_hundred():
    rng = np.random.default_rng(0)
    views = plan_flight(rng, (90_000, 1200), (1600, 1200))
    ties, poses = {}, {0: Pose(np.eye(3), (1600, 1200))}
    for index in range(1, len(views)):
        here = rng.uniform((0, 0), (500, 1200), (40, 2))
        there = transform_points(here, np.linalg.inv(views[index - 1].to_face) @ views[index].to_face)
        ties[index, index - 1] = tie = Tie(np.hstack([here, there + rng.normal(0, 0.3, there.shape)]), 0.3, 1)
        poses[index] = poses[0].moved(poses[index - 1].transform @ tie.transform)
        if index < 10 or index % 10 == 0 or index == len(views) - 1:
            poses = adjust(poses, ties)
            poses = (
                {key: each.moved(upright(list(poses.values()))) for key, each in poses.items()} if index < 3 else poses
            )
    middle = np.array([[800, 600]])
    ours, true = (
        np.array([transform_points(middle, each)[0] for each in transforms]) @ [1, 1j]
        for transforms in ([pose.transform for pose in poses.values()], [view.to_face for view in views])
    )
    assert len(views) > 95
    assert (
        np.abs((ours - ours[0]) * (true[-1] - true[0]) / (ours[-1] - ours[0]) - (true - true[0])).max() < 0.005 * 90_000
    )


def test_repeating_formwork_does_not_fold_a_wall(site):
    wall, rng = with_formwork(draw_concrete(5, 2600, 600, 0), 260), np.random.default_rng(0)
    apart = [photograph(rng, wall, view_at(rng, (x, 300), SIZE, 3, 1, 0.01)) for x in (450, 1230, 2010)]
    add(site, *apart)
    assert sizes(site) == [1, 1, 1]


def test_two_panels_of_one_fine_mesh_are_two_surfaces(site):
    add(site, site_photo(3, "seam"), site_photo(11, "seam"))
    assert sizes(site) == [1, 1]


def test_photo_that_fits_two_places_alike_is_put_on_neither(site):
    wall, rng = np.tile(draw_concrete(6, 300, 600, 0), (1, 6)), np.random.default_rng(0)
    add(site, *(photograph(rng, wall, view_at(rng, (x, 300), SIZE, 0, 0, 0)) for x in (450, 850)))
    assert sizes(site) == [1, 1]


def test_withdrawn_photos_part_a_surface_and_join_it_again(any_site, store):
    add(any_site, *flight())
    do(store, corrections.withdraw, middle := frame_ids(store)[1:-2])
    assert sorted(sizes(any_site)) == [1, 2]
    do(store, corrections.withdraw, middle, False)
    assert (sizes(any_site), len(any_site.findings())) == ([len(flight())], 1)


def test_scale_carries_along_the_surface_and_goes_with_its_photo(site, site_store):
    (finding,) = add(site, *flight()[1:], options=("--material", "reinforced"))
    assert (finding["width_mm"], finding["length_mm"], surfaces(site)[0]["inspected_m2"]) == (None, None, None)
    (finding,) = add(site, flight()[0], options=SCALED)
    assert finding["width_mm"] == pytest.approx(0.5, rel=0.12)
    carried = [each["scale_error"] for each in finding["seen"] if each["scale_source"] == "match"]
    assert min(carried) > surfaces(site)[0]["scale_error"]
    do(site_store, corrections.withdraw, frame_ids(site_store)[-1:])
    assert site.findings()[0]["width_mm"] is None


def test_four_corners_square_a_slanted_photo_and_give_each_place_its_scale(any_site, store):
    rectangle = corners_of((800, 400)) + np.array([300, 100])
    seen = np.array([[60, 40], [700, 130], [700, 380], [60, 470]], np.float32)
    view = View(cv2.getPerspectiveTransform(seen, rectangle.astype(np.float32)), SIZE)
    add(any_site, photograph(np.random.default_rng(0), face(((CRACK[25:175], 8),)), view), options=SCALED[2:])
    (surface,) = surfaces(any_site)
    with pytest.raises(SpanwatchError, match="not the corners"):
        do(store, calibrating.calibrate, surface["id"], [*seen[:3].tolist(), [600, 200]], 80, 40)
    do(store, calibrating.calibrate, surface["id"], seen[[2, 0, 3, 1]].tolist(), 80, 40)
    (finding,) = any_site.findings()
    assert (finding["width_mm"], finding["length_mm"]) == pytest.approx((0.8, 60), rel=0.1)
    assert finding["seen"][0]["scale_source"] == "map"
    do(store, calibrating.take_back, surface["id"])
    assert any_site.findings()[0]["width_mm"] is None


def test_two_points_give_a_scale_that_stays_as_the_surface_grows(site, site_store):
    add(site, *flight()[:2], options=("--mm-per-px", 0.3))
    with site_store.reading() as session:
        (surface,) = maps_of(session, "B1", None)
    left, top, *_ = surface.bounds
    do(site_store, calibrating.calibrate, surface.id, [(left + 100, top + 250), (left + 900, top + 250)], 80)
    (finding,) = add(site, *flight()[2:], options=("--mm-per-px", 0.3))
    assert (finding["width_mm"], finding["length_mm"]) == pytest.approx((0.5, CRACK_PX * 0.1), rel=0.12)


@pytest.mark.parametrize(("corners", "withdrawn"), [(2, 0), (4, 0), (2, 1)])
def test_scale_and_station_outlive_the_photo_in_which_they_were_set(site, site_store, corners, withdrawn):
    add(site, *flight(), options=("--mm-per-px", 0.3))
    with site_store.reading() as session:
        (surface,) = maps_of(session, "B1", None)
    points = surface.bounds[:2] + np.array([(100, 150), (900, 150), (900, 400), (100, 400)])
    do(site_store, calibrating.calibrate, surface.id, points[:corners].tolist(), 80, 25)
    do(site_store, elements.put_on_element, surface.id, None, 7)
    (before,) = surfaces(site)
    do(site_store, corrections.withdraw, [frame_ids(site_store)[withdrawn]])
    after = surfaces(site)
    assert [each["scale_source"] for each in after] == ["map"] * (1 + withdrawn)
    assert [each["width_mm"] for each in site.findings()] == pytest.approx([0.5] * len(after), rel=0.12)
    assert sum(each["inspected_m2"] for each in after) == pytest.approx(0.85 * before["inspected_m2"], rel=0.15)
    with site_store.reading() as session:
        assert 7 in [place_on_element(session, "B1", each["id"])[1] for each in after]


def test_gap_between_photos_is_a_hole_and_is_not_inspected(site):
    wall, rng = draw_concrete(7, 2100, 1400, 0), np.random.default_rng(0)
    ring = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1)]
    views = [view_at(rng, (450 + 560 * x, 300 + 380 * y), SIZE, 0, 0, 0) for x, y in ring]
    add(site, *(photograph(rng, wall, each) for each in views))
    (surface,) = surfaces(site)
    hole = (1120 - 768) * (760 - 512) * 1e-8
    assert (surface["holes_m2"], surface["inspected_m2"]) == pytest.approx((hole, 1888 * 1272e-8 - hole), rel=0.02)


def test_retention_keeps_the_last_two_visits_to_a_surface(any_site, store):
    for visit in range(3):
        add(any_site, *flight(visit, cracks=())[:2])
    assert prune(store, -1) == 2
    assert surfaces(any_site, "--inspection", "2022-01-15")[0]["photos"] == 2
