"""Condition states, and the ranking of bridges."""

import pytest

from spanwatch_cloud.actions.people import OPERATOR, Person
from spanwatch_cloud.actions.setup import set_preferences
from spanwatch_cloud.assessment.condition import Limits, in_mm, suggest
from spanwatch_cloud.vision.measuring.measures import Width
from spanwatch_shared.errors import SpanwatchError
from tests.cloud.survey import add, alerts, photo


@pytest.mark.parametrize(
    ("material", "width_mm", "expected"),
    [
        ("reinforced", (0.2, 0.25, 0.3), (1, 1, 1)),
        ("prestressed", (0.004 * 25.4, 0.15, 0.009 * 25.4), (2, 2, 2)),
        ("reinforced", (0.012 * 25.4, 0.5, 1.27), (2, 2, 2)),
        ("reinforced", (1.2, 1.3, 1.4), (3, 2, 3)),
        ("reinforced", (0.1, None, 0.4), (None, 1, 2)),
        ("reinforced", (20, 25, 30), (3, 3, 3)),
        ("prestressed", (0.09, 0.15, 0.25), (2, 1, 3)),
    ],
)
def test_state_follows_width_and_material_and_says_what_it_straddles(material, width_mm, expected):
    assert suggest(Limits(), material, Width(*width_mm)) == expected


def test_doubt_in_the_scale_widens_the_interval():
    exact, doubtful = (in_mm(Width(4, 5, 6), 0.1, error) for error in (0, 0.2))
    assert (exact, doubtful.best) == ((0.4, 0.5, 0.6), 0.5)
    assert doubtful.low < exact.low < exact.high < doubtful.high


@pytest.mark.parametrize(
    ("options", "why", "lacking"),
    [
        (("--material", "reinforced"), "no scale", ("--mm-per-px", 0.1)),
        (("--mm-per-px", 0.1), "material not known", ("--material", "reinforced")),
    ],
)
def test_no_state_is_suggested_until_the_view_gives_what_it_lacked(site, options, why, lacking):
    assert add(site, photo(0), options=(*options, "--view", "v"))[0]["condition_state"] is None
    assert f"not rated: {why}" in site.run("finding", "list").stdout
    site.run("view", "set", "v", "--bridge", "B1", *lacking)
    assert site.findings()[0]["condition_state"] == 2


def test_straddled_limit_is_said(site):
    (finding,) = add(site, photo(0), options=("--mm-per-px", 0.061, "--material", "reinforced"))
    assert (finding["straddles_limit"], finding["suggested_state_range"]) == (True, [1, 2])
    assert "could be 1 to 2" in site.run("finding", "list").stdout


def test_rating_wins_over_gauge_and_gauge_over_photos_and_all_are_kept(site, act):
    (measured,) = add(site, photo(0))
    assert "state 3, from the gauge" in site.run("finding", "rate", measured["id"], "--gauge-mm", 1.5).stdout
    assert "state 1, rated by a person" in site.run("finding", "rate", measured["id"], "--state", 1).stdout
    (finding,) = add(site, photo(1))
    assert [finding[key] for key in ("condition_state", "suggested_state", "width_mm")] == [1, 2, 1.5]
    assert finding["measured_width_mm"] == pytest.approx(0.5, rel=0.1)
    for withdraw, state in (("rate", 3), ("read_gauge", 2)):
        act(withdraw, measured["id"], None)
        assert site.findings()[0]["condition_state"] == state


def test_admins_new_limits_restate_every_finding_without_an_alert(site, site_store):
    add(site, photo(0))
    for by, limits, cause in ((Person("ann", "reviewer"), [0.1, 0.2], "role"), (OPERATOR, [0.2, 0.1], "above")):
        with pytest.raises(SpanwatchError, match=cause), site_store.writing() as session:
            set_preferences(session, by, limits={"reinforced": limits})
    with site_store.writing() as session:
        set_preferences(session, OPERATOR, limits={"reinforced": [0.1, 0.2]})
    assert (site.findings()[0]["condition_state"], alerts(site)) == (3, [])
    assert "1 crack in state 3" in site.run("bridge", "list").stdout


def test_bridges_rank_by_their_worst_crack_and_the_unknown_never_as_good(site):
    def bridge(name, jpeg, *options):
        site.run("bridge", "add", name)
        return [each["id"] for each in add(site, jpeg, options=options, bridge=name) if each["bridge"] == name]

    for state in (1, 2, 3, 4):
        site.run("finding", "rate", *bridge(f"state{state}", photo(0)), "--state", state)
    for each in bridge("twice2", photo(0, ("short", "other"))):
        site.run("finding", "rate", each, "--state", 2)
    site.run("verdict", "not-crack", *bridge("rejected", photo(0)))
    bridge("unrated", photo(0))
    bridge("coarse", photo(1, ()), "--mm-per-px", 5)
    bridge("sound", photo(1, ()))
    ranked = " ".join(each["id"] for each in site.json("bridge", "list", "--json"))
    assert ranked == "state4 state3 twice2 state2 unrated B1 coarse state1 rejected sound"
