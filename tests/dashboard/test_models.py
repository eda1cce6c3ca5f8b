from playwright.sync_api import expect

from spanwatch_cloud.vision.model import shipped_model
from tests.support.browser import choose, settle
from tests.support.models import review_all, write_site_photos
from tests.support.photos import write_photos


def test_admin_retrains_while_frames_arrive_and_the_worker_follows_there_and_back(site, new_page):
    def model_for(seed):
        site.deliver(drone, write_photos(site.root / str(seed), [seed]))
        return next(each["seen"][0]["model"] for each in site.findings() if each["photos"] == [f"p{seed}.jpg"])

    site.run("import", write_site_photos(site.root / "photos", range(40)), "--bridge", "B1")
    review_all(site, site.findings())
    drone, server, page = site.add_device(), site.serve(), new_page()
    page.request.get(site.run("user", "add", "ann", "--role", "admin").stdout.strip())
    page.goto(f"{site.folder.settings().dashboard_url}/models")
    expect(page.get_by_role("row", name=shipped_model().id).last).to_contain_text("findings")
    page.get_by_role("button", name="Retrain now").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Cancelled by ann.")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    model_for(0)
    expect(page.get_by_text("is now in use for recipe")).to_be_visible(timeout=300_000)
    expect(page.get_by_role("row", name="put to use by ann")).to_contain_text("held out")
    assert model_for(1) == site.json("model", "list", "--json")[0]["id"] != shipped_model().id

    expect(page.get_by_role("row", name="What to do next")).to_contain_text("Rescore the older photos")
    expect(page.get_by_role("row", name="What changed")).to_contain_text("of the confirmed cracks")
    page.get_by_role("button", name="Rescore").click()
    page.get_by_role("button", name="Yes, rescore").click()
    expect(page.get_by_text("Rescored 4")).to_be_visible(timeout=120_000)
    settle(page)
    choose(page, "Switch or roll back", shipped_model().id)
    page.get_by_role("button", name="Put it to use").click()
    expect(page.get_by_text(f"Model {shipped_model().id} is in use")).to_be_visible()
    assert model_for(2) == shipped_model().id
    assert "Traceback" not in server.output


def test_reviewer_sees_the_models_and_cannot_change_them(sign_in):
    page = sign_in("reviewer", "/models")
    expect(page.get_by_role("heading", name="Models")).to_be_visible()
    expect(page.get_by_role("button", name="Retrain now")).to_have_count(0)
