"""Entries are never lost, and never hide a worse crack."""

import json
from functools import partial

import numpy as np
import pytest

from spanwatch_cloud.actions import corrections, tiles
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings.history import read_history
from spanwatch_cloud.findings.staleness import Snapshot, changes_since
from spanwatch_cloud.queries.series import widths_over_time
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.video import as_jpeg
from tests.cloud.survey import SCALED, add, alerts, photo, table, wall
from tests.support import actions, scenes
from tests.support.visits import day

ANN, BOB = Person("ann", "reviewer"), Person("bob", "reviewer")
BOTH = ("short", "other")
WIDE = photo(1, width_px=16)
"""1.6 mm, where the first visit shows 0.5."""


@pytest.fixture
def do(site_store):
    return partial(actions.do, site_store)


@pytest.fixture
def snapshot(site_store):
    def take(finding_id):
        with site_store.reading() as session:
            return Snapshot.of(read_history(session, finding_id))

    return take


def open_alerts(site):
    return sorted((each["bridge"], each["kind"], each["text"]) for each in site.json("alert", "list", "--json"))


def group(site):
    return site.json("bridge", "list", "--json")[0]["group"]


@pytest.mark.parametrize(
    ("entry", "options", "shown"),
    [
        (("rate", 1), SCALED, "against a rating of 1 before"),
        (("read_gauge", 0.25), SCALED, "against 0.25 mm by gauge before"),
        (("record_verdict", "not-crack"), SCALED, "reopened"),
        (("rate", 1), (), "against a rating of 1 before"),
    ],
    ids=["rated", "gauged", "rejected", "next visit with no scale"],
)
def test_one_visit_that_shows_it_worse_sets_the_state_and_sends_it_back_to_review(site, act, entry, options, shown):
    (before,) = add(site, photo(0))
    act(entry[0], before["id"], entry[1])
    (after,) = add(site, WIDE, options=options)
    assert (after["standing"], after["condition_state"], group(site)) == ("reopened", 3, "state 3")
    assert after["width_mm"] == pytest.approx(1.6, rel=0.1)
    assert after["seen"][1]["scale_source"] == ("operator" if options else "match")
    assert shown in site.run("finding", "list").stdout
    assert [kind for _, kind, _ in open_alerts(site)] == ["crack", "reopened"]
    act("record_verdict", before["id"], "crack")
    (after,) = add(site, photo(1, width_px=16, left=10))
    assert (after["standing"], after["condition_state"]) == ("confirmed", 3)
    assert [kind for _, kind, _ in open_alerts(site)] == ["crack"]


def test_rating_that_overruled_the_photos_holds_while_they_stay_the_same(site, act):
    (finding,) = add(site, WIDE)
    act("rate", finding["id"], 1)
    assert [(f["standing"], f["condition_state"]) for f in add(site, photo(2, width_px=16))] == [("new", 1)]
    assert open_alerts(site) == []
    act("read_gauge", finding["id"], 2, by=ANN)
    assert site.findings()[0]["condition_state"] == 3, "another person's later reading is worse"


def test_rejected_crack_with_no_scale_at_all_reopens_by_its_pixels(site):
    site.run("verdict", "not-crack", add(site, photo(0), options=())[0]["id"])
    assert [(f["standing"], f["width_mm"]) for f in add(site, WIDE, options=())] == [("reopened", None)]


@pytest.mark.parametrize("closing", [("record_verdict", "not-crack"), ("mark_repaired",)])
@pytest.mark.parametrize("closed", [1, 2])
def test_merging_with_a_closed_finding_closes_nothing_and_a_split_gives_all_back(site, act, closing, closed):
    by_number = {each["number"]: each["id"] for each in add(site, photo(0, BOTH))}
    act("rate", by_number[3 - closed], 4)
    act(closing[0], by_number[closed], *closing[1:])
    before = table(site)
    act("merge", list(by_number.values()))
    assert [(f["number"], f["id"], f["standing"], f["condition_state"]) for f in site.findings()] == [
        (1, by_number[1], "disputed", 4)
    ]
    act("split", [by_number[closed]])
    assert table(site) == before


def test_rating_of_one_part_hides_no_other_after_a_merge(site, act):
    one, other = (each["id"] for each in add(site, photo(0, BOTH, 16)))
    act("rate", one, 1)
    act("merge", [one, other])
    assert site.findings()[0]["condition_state"] == 3


def test_opposite_verdicts_given_at_once_are_disputed_and_the_second_is_told(site, site_store, act, snapshot):
    shown = snapshot(add(site, photo(0))[0]["id"])
    act("record_verdict", shown, "crack", by=ANN)
    with site_store.reading() as session:
        assert changes_since(session, shown, "bob") == ["ann entered “crack”"]
    act("record_verdict", shown, "not-crack", by=BOB)
    assert [(f["standing"], f["condition_state"]) for f in site.findings()] == [("disputed", 2)]
    act("record_verdict", snapshot(shown.finding_id), "not-crack", by=BOB)
    assert [(f["standing"], f["condition_state"], f["suggested_state"]) for f in site.findings()] == [
        ("rejected", None, None)
    ]


def test_verdict_from_a_stale_page_speaks_of_no_photo_or_finding_that_came_since(site, act, snapshot):
    shown = snapshot(add(site, photo(0))[0]["id"])
    add(site, WIDE)
    act("record_verdict", shown, "not-crack")
    assert site.findings()[0]["standing"] == "reopened"
    act("merge", [each["id"] for each in add(site, photo(0, concrete=1))])
    with pytest.raises(SpanwatchError, match="nothing was recorded"):
        act("record_verdict", shown, "not-crack")


def test_entries_stay_on_both_sides_of_a_split_and_of_a_move(site, act, do):
    site.run("bridge", "add", "B2")
    (finding,) = add(site, photo(0), photo(1), photo(2))
    for action, *said in (("record_verdict", "crack"), ("rate", 4), ("add_note", "=spalling below")):
        act(action, finding["id"], *said)
    act("split", [finding["seen"][2]["id"]])
    do(corrections.move, [1], "B2")
    kept = [(f["bridge"], f["number"], f["standing"], f["rated_state"], f["notes"]) for f in site.findings()]
    assert sorted(kept) == [(*name, "confirmed", 4, ["=spalling below"]) for name in (("B1", 1), ("B1", 2), ("B2", 1))]
    assert [(f["bridge"], f["number"]) for f in site.findings() if f["id"] == finding["id"]] == [("B1", 1)]
    assert {row["notes"] for row in table(site)} == {"'=spalling below"}


def test_repair_keeps_the_rating_and_reading_and_taking_it_back_lets_them_count(site):
    crack = add(site, photo(0))[0]["id"]
    site.run("finding", "rate", crack, "--state", 4, "--gauge-mm", 2)
    for command, state in ((("finding", "repaired"), None), (("verdict", "crack"), 4)):
        site.run(*command, crack)
        assert [(f["rated_state"], f["gauge_mm"], f["condition_state"]) for f in site.findings()] == [(4, 2, state)]
    assert [(each["kind"], each["status"]) for each in site.findings()[0]["entries"]][2:] == [
        ("repaired", "replaced"),
        ("crack", "in force"),
    ]


def test_corrected_gauge_reading_leaves_the_chart_and_an_earlier_visits_stays(site, site_store, act):
    crack = add(site, photo(0))[0]["id"]
    for width_mm in (4, 0.4):
        act("read_gauge", crack, width_mm)
    add(site, photo(1))
    act("read_gauge", crack, 0.45)
    with site_store.reading() as session:
        widths, _ = widths_over_time(read_history(session, crack))
    assert [width.best for _, width, source in widths if source == "gauge"] == [0.4, 0.45]


def test_undoing_a_mark_keeps_a_colleagues_entries(site, act, do):
    add(site, photo(0, ()))
    mark = do(tiles.record_tile_verdict, 1, 0, "crack", by=ANN)
    act("rate", crack := site.findings()[0]["id"], 3, by=BOB)
    act("add_note", crack, "seen on site", by=BOB)
    do(tiles.undo, mark, by=ANN)
    assert [(f["id"], f["standing"], f["condition_state"], f["notes"]) for f in site.findings()] == [
        (crack, "new", 3, ["seen on site"])
    ]


def test_alert_follows_its_findings_text_end_and_bridge(site, act, do):
    site.run("bridge", "add", "B2")
    crack = add(site, WIDE)[0]["id"]
    site.run("finding", "rate", crack, "--gauge-mm", 3)
    (alert,) = open_alerts(site)
    assert alert[2] == "B1: finding 1 is in condition state 3; width 3.00 mm by gauge"
    for closing in (("record_verdict", crack, "not-crack"), ("mark_repaired", crack)):
        entry = act(*closing).id
        assert open_alerts(site) == []
        act("undo", entry)
        assert open_alerts(site) == [alert]
    do(corrections.withdraw, [1])
    assert (open_alerts(site), "were withdrawn" in site.run("alert", "list", "--all").stdout) == ([], True)
    do(corrections.withdraw, [1], False)
    assert (open_alerts(site), alerts(site)) == ([alert], ["crack"])
    do(corrections.move, [1], "B2")
    assert open_alerts(site) == [("B2", "crack", alert[2].replace("B1", "B2"))]


def test_bridge_is_cleared_only_if_most_of_its_photos_were_mostly_inspected(site):
    dark = scenes.wall(0, 0, 2560, 2048)
    dark[768:], dark[:, 768:] = dark[768:] // 40, dark[:, 768:] // 40
    add(site, as_jpeg(dark, day(0)))
    assert json.loads(site.run("scan", site.root, "--json").stdout)["status"] == "inspected"
    assert (group(site), "most photos were unusable" in site.run("bridge", "list").stdout) == ("never inspected", True)
    add(site, photo(0, ()))
    assert group(site) == "no crack found"
    add(site, as_jpeg(np.zeros_like(dark), day(0)))
    assert group(site) == "never inspected"


def test_photos_with_one_name_are_told_apart(site):
    for concrete, folder in enumerate(("north/100MEDIA", "south/100MEDIA")):
        (site.root / folder).mkdir(parents=True)
        (site.root / folder / "DJI_0002.JPG").write_bytes(as_jpeg(wall(concrete, ("short",), 5)))
        site.run("import", site.root / folder, "--bridge", "B1")
    assert sorted(row["photos"] for row in table(site)) == [
        f"{side}/100MEDIA/DJI_0002.JPG" for side in ("north", "south")
    ]


def test_bridge_is_not_cleared_if_most_files_were_unreadable_and_import_keeps_the_one_original(site):
    (card := site.root / "card").mkdir()
    for name, content in (("a.jpg", photo(0, ())), ("b.jpg", photo(1)[:9000]), ("c.jpg", photo(2)[:9000])):
        (card / name).write_bytes(content)
    site.run("import", card, "--bridge", "B1", status=1)
    assert group(site) == "never inspected"
    site.run("photo", "export", "--bridge", "B1", "--out", site.root / "out")
    assert [each.read_bytes() for each in (site.root / "out").rglob("*.jpg")] == [photo(0, ())]


def test_number_that_was_given_after_a_backup_names_no_other_crack_after_its_restore(site):
    add(site, photo(0))
    site.run("backup", site.root / "b.zip")
    add(site, photo(0, concrete=1))
    site.run("restore", site.root / "b.zip")
    assert sorted(each["number"] for each in add(site, photo(0, concrete=2))) == [1, 3]


def test_place_keeps_the_spelling_that_its_bridge_had_first(site, do):
    site.run("bridge", "add", "B2")
    places = ("B1", "Span 2", "Deck"), ("B1", 2, "deck"), ("B2", "02", "DECK")
    for concrete, (bridge, span, element) in enumerate(places):
        add(site, photo(0, concrete=concrete), options=("--span", span, "--element", element), bridge=bridge)
    assert [(f["span"], f["element"]) for f in site.findings()] == [("Span 2", "Deck")] * 2 + [("02", "DECK")]
    do(corrections.move, [3], "B1")
    assert {(f["span"], f["element"]) for f in site.findings()} == {("Span 2", "Deck")}
