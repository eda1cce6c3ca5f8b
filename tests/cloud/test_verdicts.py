"""What people say of a finding, and what later photos make of that."""

import pytest

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.vision.sightings import sighting_of
from spanwatch_shared.errors import SpanwatchError
from tests.cloud.survey import add, alerts, photo, stream, table
from tests.support.visits import day

ANN, BOB, VIEWER = Person("ann", "reviewer"), Person("bob", "reviewer"), Person("vic", "viewer")


@pytest.fixture
def crack(site):
    return add(site, photo(0))[0]["id"]


def standing(site, *photos):
    (finding,) = add(site, *photos)
    return finding["standing"]


def test_rejected_stays_rejected_until_a_photo_shows_it_worse_or_it_grows(site, crack):
    site.run("verdict", "not-crack", crack)
    assert (standing(site, photo(1)), alerts(site)) == ("rejected", [])
    assert (standing(site, photo(2, width_px=8)), alerts(site)) == ("reopened", ["reopened"])
    site.run("verdict", "not-crack", crack)
    assert (standing(site, photo(3, width_px=8)), alerts(site)) == ("reopened", ["reopened", "growth"])
    site.run("verdict", "not-crack", crack)
    assert standing(site, photo(4, width_px=8)) == "rejected", "that growth was known"


def test_repaired_reopens_by_a_later_photo_and_not_by_a_late_older_one(site, crack):
    site.run("finding", "rate", crack, "--state", 4)
    site.run("finding", "repaired", crack, "--on", f"{day(2):%Y-%m-%d}")
    assert (standing(site, photo(1), photo(2)), alerts(site)) == ("repaired", [])
    assert (standing(site, photo(3), photo(4)), alerts(site)) == ("reopened", ["reopened"])
    assert site.findings()[0]["condition_state"] == 2, "the rating was of the crack before its repair"


def test_repair_that_a_stored_photo_belies_says_so(site, crack):
    assert "reopened" in site.run("finding", "repaired", crack, "--on", "2020-01-01").output
    assert "future" in site.run("finding", "repaired", crack, "--on", "2999-01-01", status=1).stderr


@pytest.mark.parametrize(
    ("command", "expected"), [(("verdict", "crack"), "confirmed"), (("finding", "repaired"), "repaired")]
)
def test_mistyped_id_costs_only_itself(site, crack, command, expected):
    assert "no finding 'nope'" in site.run(*command, "nope", crack.upper(), status=1).stderr
    assert standing(site) == expected


def test_merge_of_findings_judged_apart_is_disputed_and_keeps_the_worse_figures(site):
    one, other = (each["id"] for each in add(site, photo(0, ("short", "other"))))
    for finding_id, kind, state, gauge_mm in ((one, "crack", 4, 2), (other, "not-crack", 1, 0.1)):
        site.run("verdict", kind, finding_id)
        site.run("finding", "rate", finding_id, "--state", state, "--gauge-mm", gauge_mm)
    site.run("finding", "merge", one, other)
    assert [(f["standing"], f["condition_state"], f["gauge_mm"]) for f in site.findings()] == [("disputed", 4, 2)]
    site.run("verdict", "crack", other)
    assert standing(site) == "confirmed"


def test_undo_brings_back_what_was_replaced(site, act, crack):
    said = [act("record_verdict", crack, kind).id for kind in ("not-crack", "unsure", "crack")]
    for index, expected in ((1, "confirmed"), (2, "rejected"), (0, "new")):
        act("undo", said[index])
        assert standing(site) == expected
    with pytest.raises(SpanwatchError, match="cannot be undone"):
        act("undo", said[0])


def test_viewer_changes_nothing_and_only_an_admin_undoes_anothers_verdict(site, act, crack):
    verdict = act("record_verdict", crack, "crack", by=ANN).id
    before = site.findings()
    for by, action, *arguments in (
        (VIEWER, "record_verdict", crack, "not-crack"),
        (VIEWER, "mark_repaired", crack),
        (VIEWER, "rate", crack, 1),
        (VIEWER, "read_gauge", crack, 1),
        (VIEWER, "add_note", crack, "hello"),
        *((VIEWER, action, [crack]) for action in ("merge", "split", "keep_apart")),
        (VIEWER, "undo", verdict),
        (BOB, "undo", verdict),
    ):
        with pytest.raises(SpanwatchError, match="needs the role"):
            act(action, *arguments, by=by)
    assert (site.findings(), before[0]["verdict_by"]) == (before, "ann")
    act("undo", verdict)
    assert standing(site) == "new"


def test_finding_cannot_be_kept_apart_from_itself(act, crack):
    with pytest.raises(SpanwatchError, match="at least two"):
        act("keep_apart", [crack, crack])


@pytest.fixture
def unverified(site, drone, monkeypatch):
    """It starts at a tile that the verifier will clear, so its sighting's id will change."""

    def with_the_tile_before(grid, tiles, *others):
        return sighting_of(grid, [tiles[0] - 1, *tiles], *others)

    with monkeypatch.context() as patch:
        patch.setattr("spanwatch_cloud.vision.cracks.sighting_of", with_the_tile_before)
        stream(drone, photo(0, ("other",)), pixels=False)
    return site.findings()[0]["id"]


def test_verdict_id_and_number_survive_the_pixels_turning_up(site, unverified):
    site.run("verdict", "not-crack", unverified)
    add(site, photo(0, ("other",)))
    (row,) = table(site)
    assert (row["id"], row["verified"], row["standing"], row["number"]) == (unverified, "true", "rejected", "1")


def test_alert_follows_its_finding_when_the_pixels_turn_up(site, unverified):
    site.run("setup", "--alert-state", 2)
    (finding,) = add(site, photo(1, ("other",)), photo(0, ("other",)))
    assert [each["finding"] for each in site.json("alert", "list", "--json")] == [finding["id"], None]


def test_backup_keeps_findings_verdicts_and_alerts_and_work_goes_on(any_site, make_site, tmp_path):
    def everything(site):
        return site.findings(), [
            site.run(*each, "list").stdout for each in (["finding"], ["alert"], ["alert", "address"])
        ]

    any_site.run("alert", "address", "add", "ann@example.invalid")
    (finding,) = add(any_site, photo(0), photo(1, width_px=8), photo(2, width_px=8), photo(3, ()))
    any_site.run("finding", "rate", finding["id"], "--state", 3)
    any_site.run("verdict", "not-crack", finding["id"])
    before = everything(any_site)
    any_site.run("backup", tmp_path / "b.zip")
    any_site.run("finding", "split", finding["id"])
    for each in (any_site, make_site()):
        each.run("restore", tmp_path / "b.zip")
        assert everything(each) == before
    any_site.run("verdict", "crack", finding["id"])
    assert [(f["sightings"], f["standing"]) for f in add(any_site, photo(4, width_px=8))] == [(4, "confirmed")]
    assert alerts(any_site) == ["growth"]
