import re
from contextlib import closing

import cv2
import numpy as np
from playwright.sync_api import expect
from pypdf import PdfReader

from spanwatch_cloud.store.database import open_store
from tests.cloud.survey import add, photo
from tests.support.browser import Viewer, choose, fill, press, settle, start_dashboard, told
from tests.support.cameras import write_video
from tests.support.photos import jpeg, write_photos
from tests.support.scenes import wall
from tests.support.services import free_port, wait_for

AWKWARD = "**Mill** <img src=x> [Creek](http://a.invalid) :red[1]"
SCALED = ("--mm-per-px", 0.25, "--material", "reinforced")


def standings(site, bridge):
    return sorted(each["standing"] for each in site.json("export", "--bridge", bridge))


def test_from_today_to_a_crack_and_its_report_with_users_text_as_text(shown, sign_in, bridge, tmp_path):
    shown.run("bridge", "add", bridge, "--name", AWKWARD, "--position", 60, 10)
    shown.run("import", write_photos(tmp_path, [0]), "--bridge", bridge, "--span", "_2_", *SCALED)
    page = sign_in("reviewer")
    fill(page, "Search", "**mill**")
    page.get_by_role("link", name=AWKWARD, exact=True).click()
    expect(page.get_by_role("heading", name=AWKWARD)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Report (PDF)").click()
    text = " ".join(" ".join(each.extract_text() for each in PdfReader(download.value.path()).pages).split())
    for said in ("<img src=x>", "p0.jpg", "not confirmed", "Steel and scour were not"):
        assert said in text
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "p0.jpg" in download.value.path().read_text()

    page.get_by_role("link", name="Finding 1", exact=True).click()
    expect(page.get_by_role("heading", name="Width over time")).to_be_visible()
    settle(page)
    page.get_by_role("tab", name="Note").click()
    page.locator("textarea").fill(AWKWARD)
    page.get_by_role("button", name="Add the note").click()
    expect(page.get_by_role("cell", name=f"note: {AWKWARD}")).to_be_visible()
    page.get_by_role("tab", name="Rate").click()
    fill(page, "Width by a gauge (mm)", "2")
    page.get_by_role("button", name="Save the rating").click()
    expect(page.get_by_text("state 3, from the gauge")).to_be_visible()
    settle(page)
    page.get_by_role("tab", name="Rate").click()
    fill(page, "Width by a gauge (mm)", "")
    page.get_by_role("button", name="Save the rating").click()
    expect(page.get_by_role("cell", name="gauge reading withdrawn")).to_be_visible()
    assert page.locator("img[src=x], a[href*='a.invalid']").count() == 0


def test_upload_survives_a_closed_tab_and_a_retry_sends_only_what_is_new(shown, sign_in, bridge, tmp_path):
    flight = write_photos(tmp_path / "flight/span 1", range(3)).parent
    (flight / "cut.jpg").write_bytes(jpeg()[:9000])
    (flight / "._cut.jpg").write_bytes(b"junk")
    cv2.imwrite(str(flight / "dark.png"), np.zeros((300, 300), np.uint8))
    write_video(flight / "a.mp4", [wall(seed, 1, 640, 480) for seed in (7, 8, 9, 10) for _ in range(3)])
    (flight / "a.SRT").write_text("1\n00:00:00,000 --> 00:00:09,000\nGPS(10.5,60.25,16)\n")
    page = sign_in("reviewer", f"/upload?bridge={bridge}")
    page.locator("input[webkitdirectory]").set_input_files(flight)
    expect(page.get_by_text("Sent 6 of 6. You may close this tab")).to_be_visible()
    page.close()
    wait_for(lambda: not any(shown.folder.uploads.iterdir()), 90)
    seen = {each["photo"]: each for finding in shown.json("export", "--bridge", bridge) for each in finding["seen"]}
    assert {"p0.jpg", "p1.jpg", "p2.jpg"} < set(seen)
    assert [each["latitude"] for name, each in seen.items() if name.startswith("a.mp4#t=")] == [60.25] * 4

    (flight / "a.mp4").unlink()
    write_photos(flight, [3])
    page, sent = sign_in("reviewer", f"/upload?bridge={bridge}"), []
    page.on("request", lambda request: sent.append(request.method))
    page.locator("input[webkitdirectory]").set_input_files(flight)
    expect(page.get_by_text("Done: 1 stored, 4 stored already, 1 not readable")).to_be_visible()
    expect(page.get_by_role("row", name="flight/dark.png not inspected: too dark").first).to_be_visible()
    assert sent.count("PUT") == 2


def test_review_by_keyboard_with_undo_and_in_bulk(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(4)), "--bridge", bridge)
    page = sign_in("reviewer", f"/review?bridge={bridge}")
    for key, waiting in (("y", 3), ("2", 2), ("u", 1), ("z", 2)):
        page.keyboard.press(key)
        expect(page.get_by_text(re.compile(f"^{waiting} findings? waiting"))).to_be_visible()
        settle(page)
    assert standings(shown, bridge) == ["confirmed", "new", "new", "rejected"]
    page.get_by_text("Grid", exact=True).click()
    page.get_by_text("Tick all").click()
    expect(page.get_by_role("checkbox", name=re.compile(r"Finding \d"), checked=True)).to_have_count(2)
    page.get_by_role("button", name="Not a crack").click()
    expect(page.get_by_text("0 findings waiting")).to_be_visible()
    assert standings(shown, bridge) == ["confirmed", "rejected", "rejected", "rejected"]


def test_key_pressed_before_the_next_item_shows_leaves_the_last_verdict(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(2)), "--bridge", bridge)
    page = sign_in("reviewer", f"/review?bridge={bridge}")
    with closing(open_store(shown.folder)) as store, store.writing():  # which holds up the first verdict
        page.keyboard.press("y")
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "running")
        page.keyboard.press("n")
    expect(page.get_by_text("1 finding waiting")).to_be_visible()
    settle(page)
    assert standings(shown, bridge) == ["confirmed", "new"]


def test_missed_crack_is_marked_and_a_scale_set_from_two_points(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, [0], cracks=0), "--bridge", bridge, "--material", "reinforced")
    page = sign_in("reviewer", f"/bridge?id={bridge}")
    page.get_by_role("link", name="See its photos").click()
    page.get_by_role("link", name="p0.jpg").click()
    (viewer := Viewer(page)).press("Mark")
    viewer.click((40, 40))
    told(page, "Marked a crack")
    page.get_by_role("link", name="Correct this photo").click()
    page.get_by_role("tab", name="Scale").click()
    Viewer(page).click((225, 100), (675, 100))
    fill(page, "Length between the points (mm)", "90")
    expect(page.get_by_role("row", name=re.compile(r"Scale none 0\.(2|199)"))).to_be_visible()
    page.get_by_role("button", name="Set the scale").click()
    expect(page.get_by_text("Changed 1 photo.")).to_be_visible()
    (finding,) = shown.json("export", "--bridge", bridge)
    assert (finding["standing"], finding["seen"][0]["box"]) == ("confirmed", [0, 0, 256, 256])
    assert abs(finding["seen"][0]["mm_per_px"] - 0.2) < 0.003


def test_correction_is_void_if_its_photos_change_before_the_click(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, [0]), "--bridge", bridge)
    page = sign_in("reviewer", f"/corrections?bridge={bridge}")
    page.get_by_role("tab", name="Withdraw").click()
    press(page, "Withdraw 1 photo")
    expect(yes := page.get_by_role("button", name="Yes, withdraw 1 photo")).to_be_visible()
    settle(page)
    shown.run("import", write_photos(tmp_path, [1]), "--bridge", bridge)
    yes.click()
    expect(page.get_by_role("heading", name="Change 2 photos")).to_be_visible()
    assert standings(shown, bridge) == ["new", "new"]


def test_view_is_set_up_before_its_camera_connects(shown, sign_in, bridge):
    page = sign_in("admin", f"/view?bridge={bridge}&name=pier")
    fill(page, "Left, top, right, bottom, in percent of the picture", "0,0,100,20")
    page.get_by_role("button", name="Add the mask").click()
    press(page, "Yes, add the mask")
    expect(page.get_by_text("(0, 0) (100, 0)")).to_be_visible()
    settle(page)
    choose(page, "Material", "prestressed")
    fill(page, "Scale (mm/px)", "0.25")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    (view,) = shown.json("view", "list", "--bridge", bridge, "--json")
    assert (view["material"], view["mm_per_px"], len(view["masks"])) == ("prestressed", 0.25, 1)


def test_devices_page_shows_a_new_device_by_itself_and_keeps_what_is_being_typed(shown, sign_in, bridge, tmp_path):
    page = sign_in("admin", "/devices")
    (name := page.get_by_label("Name", exact=True)).fill("half typ")
    shown.run("device", "add", f"of-{bridge}", "--bridge", bridge, "--out", tmp_path / "device.toml")
    expect(page.get_by_role("cell", name=f"of-{bridge}", exact=True)).to_be_visible()
    expect(name).to_have_value("half typ")


def test_review_keys_outlive_a_click_and_undo_takes_back_a_skip_first(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(3)), "--bridge", bridge)
    page = sign_in("reviewer", f"/review?bridge={bridge}")
    Viewer(page).press("Traces")
    page.keyboard.press("y")
    told(page, ": crack.")
    second = page.get_by_role("heading", level=2).inner_text()
    page.keyboard.press("s")
    told(page, f"{second}: skipped.")
    page.keyboard.press("z")
    told(page, "Back to the one that you skipped")
    expect(page.get_by_role("heading", level=2)).to_have_text(second)
    assert standings(shown, bridge) == ["confirmed", "new", "new"]


def test_grid_keeps_ticks_and_filters_after_back_and_a_colleagues_verdict(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(3)), "--bridge", bridge)
    ids = {each["number"]: each["id"] for each in shown.json("export", "--bridge", bridge)}
    page = sign_in("reviewer", f"/review?bridge={bridge}&layout=Grid")
    choose(page, "Condition", "Not rated")
    page.get_by_text("Finding 2", exact=True).click()
    settle(page)
    shown.run("verdict", "crack", ids[1])
    page.locator(f"a.sw-card[href$={ids[3]}]").click()
    expect(page.get_by_role("heading", name="Finding 3")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("checkbox", name="Finding")).to_have_count(2)
    expect(page.get_by_role("combobox", name="Condition")).to_have_value("Not rated")
    settle(page)
    press(page, "Unsure")
    told(page, "Recorded “unsure” for 1 finding.")
    assert standings(shown, bridge) == ["confirmed", "new", "unsure"]


def test_merge_and_split_are_shown_before_they_are_done(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, range(2)), "--bridge", bridge)
    first = next(each for each in shown.json("export", "--bridge", bridge) if each["number"] == 1)
    page = sign_in("reviewer", f"/finding?id={first['id']}")
    fill(page, "The number of this bridge's other finding", "2")
    expect(page.get_by_text("These two become finding 1, with 2 sightings")).to_be_visible()
    expect(page.locator("img[src*='/picture/sighting/']")).to_have_count(2)
    press(page, "Merge them")
    told(page, "Merged into finding 1.")
    page.get_by_role("tab", name="Split").click()
    page.get_by_text("Split off photo 2").click()
    expect(page.get_by_text("These become a finding of their own")).to_be_visible()
    press(page, "Split")
    told(page, "They are now Finding")
    assert standings(shown, bridge) == ["new", "new"]


def test_webhooks_on_one_host_differ_and_are_removed_only_after_a_yes(shown, sign_in):
    for path in ("north-0123456789abcdef", "south-0123456789uvwxyz"):
        shown.run("alert", "address", "add", f"{shown.home}/{path}")
    page = sign_in("admin", "/admin")
    page.get_by_role("tab", name="Alerts").click()
    for ending in ("cdef", "wxyz"):
        expect(page.get_by_text(f"/…{ending}")).to_be_visible()
    for left in (1, 0):
        page.get_by_role("button", name="Remove", exact=True).first.click()
        expect(yes := page.get_by_role("button", name="Yes, remove")).to_be_visible()
        assert shown.run("alert", "address", "list").stdout.count("/…") == left + 1
        yes.click()
        expect(page.get_by_role("button", name="Remove", exact=True)).to_have_count(left)
        settle(page)


def test_theme_holds_on_every_page_and_none_is_wider_than_a_phone(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, [0]), "--bridge", bridge, *SCALED)
    page = sign_in("admin")
    page.set_viewport_size({"width": 380, "height": 800})
    page.get_by_label("Your menu").click()
    with page.expect_navigation():
        press(page, "Dark")
    for path in (f"/bridge?id={bridge}", "/models", "/admin", f"/review?bridge={bridge}"):
        page.goto(shown.home + path)
        settle(page)
        expect(page.get_by_test_id("stApp")).to_have_css("color-scheme", "dark")
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")


def test_map_takes_the_owners_tile_server_and_growth_alerts_come_first(make_site, new_page):
    site, page, asked = make_site(), new_page(), []
    site.run("bridge", "set", "B1", "--position", 60, 10)
    add(site, *(photo(visit, width_px=px) for visit, px in enumerate((4, 7, 7))), photo(3, ("other",), 15, concrete=1))
    site.run("setup", "--map-tiles", f"http://127.0.0.1:{free_port()}/{{z}}/{{x}}/{{y}}.png", "--map-credit", "<b>Ours")
    start_dashboard(site)
    page.route("**/*.png", lambda route: (asked.append(route.request.url), route.fulfill(body=jpeg())))
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(site.run("user", "add", "ann", "--role", "viewer").stdout.strip())
    expect(page.locator(".sw-map-tiles .leaflet-tile-loaded").first).to_be_visible()
    expect(page.get_by_text("Map: <b>Ours")).to_be_visible()
    expect(page.get_by_role("cell", name="B1", exact=True)).to_be_in_viewport()
    expect(page.get_by_role("link", name="B1: finding")).to_have_text([re.compile("is growing"), re.compile("state 3")])
    assert any(re.search(r"/14/\d+/\d+\.png$", url) for url in asked)
