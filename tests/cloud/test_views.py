"""Views, scales, and photos that are assigned by position."""

import json

import cv2
import pytest
from msgspec.structs import replace
from sqlalchemy import select

from spanwatch_cloud.actions.views import read_mask
from spanwatch_cloud.store.tables import EvidenceRow, FrameDataRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.metadata import Metadata
from spanwatch_shared.protocol.messages import BY_POSITION, Evidence, Heartbeat, ViewKey, ViewReport
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from tests.support.photos import frame, jpeg, write_photos
from tests.support.scenes import wall


def scales(site):
    return sorted(seen["mm_per_px"] or 0 for finding in site.findings() for seen in finding["seen"])


@pytest.mark.parametrize(
    "text",
    [
        "10,20,30,40",
        "10 20 30 40",
        "10%, 20%; 30%, 40%",
        "(10,20) (30,20) (30,40) (10,40)",
        "10,20 30,20 30,40 10,40",
        "10,20 30,40",
    ],
)
def test_mask_as_typed(text):
    assert read_mask(text) == ((10, 20), (30, 20), (30, 40), (10, 40))


@pytest.mark.parametrize("text", ["", "1,2,3", "0,0,640,480", "0,0,0,50", "0,0,1,0.5", "a,b,c,d", "0,0,nan,5"])
def test_mask_that_may_not_be_what_was_meant_is_refused(text):
    with pytest.raises(SpanwatchError, match="mask"):
        read_mask(text)


@pytest.mark.parametrize("text", ["0 0 12,5 20,5", "0; 0; 12,5; 20,5", "10,5 20,3 30,5 40,8", "(1,5 2,5) (9 2) (9 9)"])
def test_mask_with_decimal_commas_is_not_taken_for_another_shape(text):
    with pytest.raises(SpanwatchError, match="ambiguous"):
        read_mask(text)


def test_import_applies_the_views_masks_in_any_letter_case(any_site, store, tmp_path):
    gray = wall(4, 2).copy()
    gray[:, 100:400] = 0
    cv2.imwrite(str(path := tmp_path / "a.png"), gray)
    for mask in ("0,0,20,100", "20,0,50,100"):
        any_site.run("view", "set", "Pier 2", "--bridge", "B1", "--mask", mask)
    assert "8 masked" in any_site.run("import", path, "--bridge", "B1", "--view", "pier-2").stdout
    assert {(seen["view"], seen["box"][0] >= 512) for each in any_site.findings() for seen in each["seen"]} == {
        ("Pier 2", True)
    }
    with store.reading() as session:
        assert decode_overview(session.scalar(select(FrameDataRow.overview))).min() > 30
        assert min(decode_evidence(tile).mean() for tile in session.scalars(select(EvidenceRow.jpeg))) > 120


def test_calibration_holds_for_one_size_and_aim_and_yields_to_a_photos_own_scale(site, tmp_path):
    def add(seed, *options, width=900):
        (path := tmp_path / f"{seed}.jpg").write_bytes(jpeg(seed, 1, width))
        site.run("import", path, "--bridge", "B1", "--view", "v", *options)

    add(0)
    add(1, "--mm-per-px", 0.1)
    site.run("view", "set", "v", "--bridge", "B1", "--mm-per-px", 0.2)
    add(2)
    add(3, width=800)
    assert scales(site) == [0, 0.1, 0.2, 0.2]
    site.run("view", "set", "v", "--bridge", "B1", "--reaimed")
    add(4)
    assert scales(site) == [0, 0, 0.1, 0.2, 0.2]


def test_settings_ride_on_the_heartbeat_and_are_pending_until_the_device_holds_them(send, any_site):
    def beat(digest, bridge="B1"):
        return send(
            Heartbeat(version="1", recipe="r", backlog=0, views=(ViewReport(ViewKey(bridge, "v"), digest),))
        ).views

    for bridge in ("B1", "B2"):
        any_site.run("bridge", "add", bridge)
        any_site.run("view", "set", "V", "--bridge", bridge, "--mask", "0,0,50,50", "--every", 30)
    assert beat(None, "B2")[0][1].masks == (), "not its bridge"
    assert len(beat(None, BY_POSITION)[0][1].masks) == 1
    ((_, settings),) = beat(None)
    assert (settings.every_s, "pending" in any_site.run("device", "list").stdout) == (30, True)
    assert (beat(settings.digest), "pending" in any_site.run("device", "list").stdout) == ((), False)


def test_photos_are_assigned_by_position_or_wait_for_a_person(send, any_site, tmp_path):
    for bridge, latitude in (("B1", 60), ("B2", 60.01), ("B3", 60.011)):
        any_site.run("bridge", "add", bridge, "--position", latitude, 10)
    any_site.add_device("roving", "--bridge", "B2", "--bridge", "B3")
    for seed, latitude in enumerate([60.0005, 60.0105, 61, None]):
        message = replace(frame(seed, bridge=BY_POSITION), metadata=Metadata(None, latitude, latitude and 10))
        send.answer(message, send(message, "roving"), seed, "roving")
    waiting = any_site.json("photo", "waiting", "--json")
    assert [each["why"][:22] for each in waiting] == [
        "it is near to B2 and B",
        "it is near to none of ",
        "the photo has no posit",
    ]
    assert {(each["bridge"], *each["photos"]) for each in any_site.findings()} == {("B1", "p0.jpg")}
    any_site.run("photo", "assign", waiting[0]["number"], "--bridge", "B3")
    assert (
        "2 already stored"
        in any_site.run("import", write_photos(tmp_path, [0, 3]), "--bridge", "B1").stdout.splitlines()[-1]
    )
    any_site.run("bridge", "set", "B2", "--position", 61, 10)
    any_site.run("photo", "assign", "--all")
    placed = {each["photos"][0]: each["bridge"] for each in any_site.findings()}
    assert placed == {"p0.jpg": "B1", "p1.jpg": "B3", "p2.jpg": "B2", "p3.jpg": "B1"}
    assert send(Evidence(key=message.key), "roving").kind == "complete"
    assert (any_site.status()["frames"], any_site.status()["frames_without_bridge"]) == (4, 0)


def test_bridge_with_no_position_might_be_the_one(send, any_site):
    any_site.run("bridge", "add", "B2", "--position", 60, 10)
    any_site.add_device("roving", "--bridge", "B2")
    send(replace(frame(bridge=BY_POSITION), metadata=Metadata(None, 60, 10)), "roving")
    assert "B1 has no position" in any_site.run("photo", "waiting").stdout


def test_sites_zone_is_used_by_scan_and_import_and_a_scale_is_never_borrowed(site, real_data, tmp_path):
    site.run("setup", "--timezone", "america/chicago")
    lines = site.run("scan", real_data / "cameras", "--json").stdout.splitlines()
    thermal, drone = map(json.loads, lines)
    assert (thermal["status"], thermal["scale_source"], thermal["tiles"]) == ("unusable", "laser", [])
    assert (drone["captured_at"], drone["mm_per_px"]) == ("2016-06-23T21:32:50Z", None)
    said = site.run("import", real_data / "cameras/DJI_0025.JPG", "--bridge", "B1", "--distance-m", 40).stdout
    assert "the narrowest that it could show is 17 mm" in said
