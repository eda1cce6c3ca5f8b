"""Two people at one finding, and what its page says when a later photo belies an entry."""

from playwright.sync_api import expect

from tests.cloud.survey import SCALED, add, photo
from tests.support.browser import Viewer, fill, settle
from tests.support.photos import write_photos


def findings(site, bridge):
    return site.json("export", "--bridge", bridge)


def test_two_reviewers_get_different_findings_and_opposite_verdicts_are_disputed(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(2)), "--bridge", bridge)
    ann, bob = (sign_in("reviewer", f"/review?bridge={bridge}") for _ in range(2))
    assert {page.get_by_role("heading", level=2).inner_text() for page in (ann, bob)} == {"Finding 1", "Finding 2"}
    bob.keyboard.press("y")
    expect(bob.get_by_text(f"{ann.user} is looking at this one too")).to_be_visible()
    settle(bob)
    ann.keyboard.press("y")
    expect(ann.get_by_text("0 findings waiting")).to_be_visible()
    bob.keyboard.press("n")
    expect(bob.get_by_text(f"changed while you looked at it: {ann.user} entered “crack”")).to_be_visible()
    assert sorted(each["standing"] for each in findings(shown, bridge)) == ["confirmed", "disputed"]


def test_rating_from_a_stale_page_is_kept_and_a_worse_photo_shows_both_values(shown, sign_in, bridge):
    add(shown, photo(0), bridge=bridge)
    crack = findings(shown, bridge)[0]["id"]
    page = sign_in("reviewer", f"/finding?id={crack}")
    page.get_by_role("tab", name="Rate").click()
    fill(page, "Width by a gauge (mm)", "0,4")
    shown.run("finding", "rate", crack, "--state", 1)
    page.get_by_role("button", name="Save the rating").click()
    expect(page.get_by_text("operator entered “rated state 1”")).to_be_visible()
    assert [(each["gauge_mm"], each["rated_state"]) for each in findings(shown, bridge)] == [(0.4, 1)]
    add(shown, photo(1, width_px=16), bridge=bridge, options=())
    page.reload()
    for said in (
        "against a rating of 1 before",
        "against 0.40 mm by gauge before",
        "from other photos of its surface",
        "reopened",
    ):
        expect(page.get_by_text(said).first).to_be_visible()


def test_mark_beside_a_rejected_finding_says_that_it_is_disputed(shown, sign_in, bridge, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("spanwatch_cloud.vision.cracks._tiles_of", lambda *_: [3])  # the crack's lower tile alone
        add(shown, photo(0), bridge=bridge, options=SCALED)
    shown.run("verdict", "not-crack", (finding := findings(shown, bridge)[0])["id"])
    page = sign_in("reviewer", f"/finding?id={finding['id']}")
    page.get_by_role("link", name=finding["photos"][0]).click()
    expect(page.get_by_role("link", name="Correct this photo")).to_be_visible()
    (viewer := Viewer(page, (768, 512))).press("Mark")
    viewer.click((100, 100))
    expect(page.get_by_text("That now stands as “disputed")).to_be_visible()
