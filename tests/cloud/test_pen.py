"""The long crack runs across the whole of these photos, from left to right."""

import numpy as np
import pytest

from spanwatch_cloud.actions import entries, pen, verdicts
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.retraining.reviewed import reviewed_frames
from spanwatch_cloud.vision.editing import Edit
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.messages import Evidence
from spanwatch_shared.signatures.evidence import encode_evidence
from tests.cloud.survey import SCALED, add, alerts, photo, stream
from tests.support.actions import do
from tests.support.models import use_altered, use_blind

ANN = Person("ann", "reviewer")


def line_of(finding, sighting=0):
    """Its longest line, from left to right."""
    line = np.array(finding["seen"][sighting]["trace"][0])
    return line if line[0, 0] < line[-1, 0] else line[::-1]


def edit(store, tool, points, frame_id=1, reach_px=16):
    return do(store, pen.edit, frame_id, Edit(tool, tuple(map(tuple, np.reshape(points, (-1, 2)))), reach_px), by=ANN)


def shape(findings):
    return [
        (each["number"], each["length_mm"], each["width_mm"], [s["trace"] for s in each["seen"]]) for each in findings
    ]


def taught(store):
    with store.reading() as session:
        return [(each.tiles, each.cracked) for frame in reviewed_frames(session) for each in frame.verdicts]


@pytest.fixture
def crack(site):
    (finding,) = add(site, photo(0, ("long",)))
    return finding


def test_erased_stretch_is_recorded_teaches_and_can_be_undone(site, site_store, crack):
    line = line_of(crack)
    made = edit(site_store, "erase", line[line[:, 0] > 490][::5])
    (after,) = site.findings()
    assert line_of(after)[:, 0].max() < 500
    assert (after["number"], after["standing"]) == (1, "new")
    assert [(each["kind"], each["by"]) for each in after["entries"]] == [("erase", "ann")]
    assert [cracked for _, cracked in taught(site_store)] == [False]
    assert {tile % 3 for tile in taught(site_store)[0][0]} == {2}
    do(site_store, entries.undo, made.entry_id, by=ANN)
    assert (shape(site.findings()), taught(site_store)) == (shape([crack]), [])


def test_rough_line_from_a_trace_extends_it_along_the_crack(site, site_store, crack):
    line = line_of(crack)
    edit(site_store, "erase", (far := line[line[:, 0] > 400])[::5])
    start = line_of(site.findings()[0])[-1]
    made = edit(site_store, "draw", [*(far[::-25] + np.array([0, 9])), start])
    (after,) = site.findings()
    drawn = np.vstack(after["seen"][0]["trace"])
    assert made.tool == "extend"
    assert after["length_mm"] == pytest.approx(crack["length_mm"], rel=0.05)
    assert np.quantile(np.hypot(*(drawn[:, None] - line).T).min(axis=0), 0.95) < 3


def test_any_edit_can_be_undone_and_the_others_stay(site, site_store, crack):
    line = line_of(crack)
    first = edit(site_store, "erase", line[line[:, 0] > 600][::5])
    edit(site_store, "erase", line[line[:, 0] < 250][::5])
    do(site_store, entries.undo, first.entry_id, by=ANN)
    left, right = line_of(site.findings()[0])[[0, -1], 0]
    assert left > 250
    assert right == line[-1, 0]


@pytest.mark.parametrize("how", ["drawn", "marked"])
def test_missed_crack_is_measured_from_the_original(site, site_store, make_site, how):
    (known,) = add(make_site(), photo(0))
    use_blind(site)
    assert add(site, photo(0)) == []
    line = np.array(known["seen"][0]["trace"][0])
    if how == "drawn":
        edit(site_store, "draw", line[:: len(line) // 4] + 7)
    else:
        do(site_store, entries.mark_crack, 1, tuple(line[len(line) // 2]), by=ANN)
    (found,) = site.findings()
    assert (found["standing"], found["verified"], found["notes"]) == ("confirmed", True, [])
    assert found["width_mm"] == pytest.approx(0.5, abs=0.05)
    assert [cracked for _, cracked in taught(site_store)] == [True]
    do(site_store, entries.undo, found["entries"][0]["id"], by=ANN)
    assert (site.findings(), site.status()["frames_complete"]) == ([], 1)


def test_line_on_a_streamed_photo_is_measured_when_its_pixels_come(site, site_store, make_site, drone):
    line = np.array(add(make_site(), photo(0))[0]["seen"][0]["trace"][0])
    use_blind(site)
    frame, gray = stream(drone, photo(0)), decode("", photo(0)).gray
    assert edit(site_store, "draw", line[::12]).waits
    assert [each["width_mm"] for each in site.findings()] == [None]
    receipt = drone(Evidence(key=frame.key))
    while receipt.kind == "wanted":
        sent = {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in receipt.tiles}
        receipt = drone(Evidence(key=frame.key, tiles=sent))
    assert [(each["number"], each["width_mm"]) for each in site.findings()] == [(1, pytest.approx(0.5, abs=0.05))]


def test_cut_parts_a_finding_in_all_its_photos_and_its_undo_joins_them(site, site_store):
    (whole,) = add(site, *(photo(visit, ("long",)) for visit in range(3)))
    do(site_store, verdicts.add_note, whole["id"], "leaks")
    line = line_of(whole)
    made = edit(site_store, "cut", line[len(line) // 2])
    parts = site.findings()
    assert sorted((each["number"], each["sightings"], each["notes"]) for each in parts) == [
        (n, 3, ["leaks"]) for n in (1, 2)
    ]
    assert [each["length_mm"] for each in parts] == pytest.approx([whole["length_mm"] / 2] * 2, rel=0.2)
    site.run("verdict", "not-crack", parts[1]["id"])
    assert sorted(each["standing"] for each in site.findings()) == ["new", "rejected"]
    with pytest.raises(SpanwatchError, match="after the cut; undo that first"):
        do(site_store, entries.undo, made.entry_id, by=ANN)
    for entry_id in (made.entry_id + 1, made.entry_id):
        do(site_store, entries.undo, entry_id)
    assert (shape(site.findings()), site.findings()[0]["standing"]) == (shape([whole]), "new")


def test_width_is_read_where_the_person_says_and_the_alert_follows(site, site_store):
    widths_px = tuple(np.where(np.abs(np.arange(251) - 90) < 35, 15.0, 4.0))
    (crack,) = add(site, photo(0, ("long",), widths_px))
    assert (crack["condition_state"], alerts(site)) == (3, ["crack"])
    edit(site_store, "width-at", place := line_of(crack)[-20])
    edit(site_store, "erase", line_of(crack)[:10])
    (after,) = site.findings()
    assert after["width_mm"] == pytest.approx(0.4, abs=0.05)
    assert after["seen"][0]["width_at"] == pytest.approx(place, abs=5)
    assert (after["condition_state"], site.json("alert", "list", "--json")) == (2, [])


def test_edits_outlive_rescoring_and_can_still_be_undone(site, site_store, crack):
    line = line_of(crack)
    made = [edit(site_store, "erase", line[line[:, 0] > 680][::3]), edit(site_store, "cut", line[len(line) // 3])]
    edited = shape(site.findings())
    for name, threshold in (("lax", 0.45), ("blind", 1.1)):
        use_altered(site, name, suspect_at=threshold, cracked_at=threshold)
        assert "rescored 1 frame" in site.run("model", "rescore").stdout
        assert shape(site.findings()) == edited
    for each in made:
        do(site_store, entries.undo, each.entry_id, by=ANN)
    assert shape(site.findings()) == shape([crack])


def test_edit_that_cannot_be_made_says_why_and_leaves_no_entry(site, site_store, crack):
    line = line_of(crack)
    for tool, points, cause in (
        ("cut", [(20, 480)], "no trace at that place"),
        ("cut", line[0], "too near the end"),
        ("erase", line[50], "the whole trace"),
        ("draw", line[20:80:6], "traced already"),
        ("draw", [(5, 5)], "draw along the crack"),
        ("draw", [(np.nan, 5), (9, 9)], "point at a place"),
        ("draw", [(0, 0), (700, 500)] * 40, "draw it in parts"),
    ):
        with pytest.raises(SpanwatchError, match=cause):
            edit(site_store, tool, points)
    assert site.findings() == [crack]


def test_nothing_is_drawn_under_a_mask(site, site_store):
    add(site, photo(0), options=(*SCALED, "--view", "pier"))
    site.run("view", "set", "pier", "--bridge", "B1", "--mask", "60,0,100,100")
    with pytest.raises(SpanwatchError, match="masked"):
        edit(site_store, "draw", [(400, 100), (700, 100)])
