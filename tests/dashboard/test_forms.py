"""What is typed is applied or refused aloud, and what is shown once is not lost."""

import tomllib
from contextlib import closing

import pytest
from playwright.sync_api import expect

from spanwatch_cloud.actions import devices, signing_in
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.preferences import preferences
from spanwatch_shared.protocol.device_file import DeviceFile
from tests.support.browser import Viewer, choose, fill, press, settle
from tests.support.photos import write_photos


def type_in(page, label, text):
    """Key by key, as a person does: a browser's number field would swallow the comma."""
    field = page.get_by_label(label, exact=True).locator("visible=true").last
    field.clear()
    field.press_sequentially(text)
    field.blur()


@pytest.fixture
def shown_store(shown):
    with closing(open_store(shown.folder)) as store:
        yield store


def click_twice(page, store, name):
    """The second click comes while the first is being carried out."""
    button = page.get_by_role("button", name=name)
    with store.writing():
        button.click()
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "running")
        button.click()


def test_gauge_reading_with_a_decimal_comma_or_an_ambiguous_one(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, [0]), "--bridge", bridge)
    page = sign_in("reviewer", f"/finding?id={shown.json('export', '--bridge', bridge)[0]['id']}")
    for typed, said in (("0,4", "gauge reading 0.40 mm"), ("1,250", "Nothing was saved")):
        page.get_by_role("tab", name="Rate").click()
        type_in(page, "Width by a gauge (mm)", typed)
        press(page, "Save the rating")
        expect(page.get_by_text(said).last).to_be_visible()
        settle(page)
    expect(page.get_by_text("1,250 is ambiguous; type 1250 or 1.25")).to_be_visible()
    expect(page.get_by_role("cell", name="gauge reading")).to_have_count(1)


def test_small_budget_is_refused_aloud_and_a_double_click_loses_no_secret(shown, shown_store, sign_in, bridge):
    page = sign_in("admin", "/devices")
    fill(page, "Name", name := f"{bridge}-drone")
    choose(page, "Bridges that it may report on", bridge)
    page.keyboard.press("Escape")
    type_in(page, "Daily budget (MB)", "0,1")
    expect(page.get_by_text("it must be from 0.5")).to_be_visible()
    press(page, "Add the device")
    expect(page.get_by_text("Nothing was saved")).to_be_visible()
    type_in(page, "Daily budget (MB)", "2,5")
    expect(page.get_by_role("alert")).to_have_count(0)
    settle(page)
    click_twice(page, shown_store, "Add the device")
    expect(page.get_by_text(f"{name} is added")).to_be_visible()
    press(page, "Add the device")
    settle(page)
    with page.expect_download() as download:
        press(page, "Download its file")
    file = DeviceFile(**tomllib.loads(download.value.path().read_text()))
    with shown_store.reading() as session:
        assert (file.daily_mb, devices.still_works(session, file)) == (2.5, True)
    expect(page.get_by_role("alert")).to_have_count(0)

    page.get_by_role("link", name="Admin").click()
    for tab, label, button, works in (
        ("API", "What it is for", "Make a token", signing_in.is_api_token),
        ("Users", "Name", "Invite", signing_in.is_unused_link),
    ):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("button", name=button)).to_be_visible()
        settle(page)
        fill(page, label, name)
        click_twice(page, shown_store, button)
        secret = page.locator(".sw-notice code").inner_text()
        with shown_store.reading() as session:
            assert works(session, secret)
        settle(page)
        press(page, "I have copied it")
        expect(page.locator(".sw-notice code")).to_have_count(0)


def test_bridge_is_not_overwritten_and_can_be_renamed_and_removed(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path, [0]), "--bridge", bridge)
    page = sign_in("admin", f"/admin?bridge={bridge}")
    type_in(page, "Id", bridge.upper())
    type_in(page, "Name", "Another")
    press(page, "Add the bridge")
    expect(page.get_by_text(f"is taken by bridge {bridge}")).to_be_visible()
    expect(page.get_by_label("Name", exact=True).last).to_have_value("Another")
    settle(page)
    new = f"{bridge}-b"
    for label, text in (("Id", new), ("Name", "Mill"), ("Latitude", "46,842"), ("Longitude", "-91,99")):
        fill(page, label, text)
    press(page, "Save the bridge")
    expect(page.get_by_text(f"Saved bridge {new} (Mill, at 46.842, -91.99).")).to_be_visible()
    settle(page)
    press(page, "Remove this bridge")
    press(page, "Remove the bridge")
    expect(page.get_by_role("alert")).to_contain_text("confirm with its id")
    assert len(shown.json("export", "--bridge", new)) == 1
    fill(page, "Type its id to confirm", new)
    press(page, "Remove the bridge")
    expect(page.get_by_text(f"Removed bridge {new}.")).to_be_visible()
    shown.run("export", "--bridge", new, status=1)


def test_scale_is_measured_only_on_a_picture_of_the_present_aim(shown, sign_in, bridge, tmp_path):
    shown.run("import", write_photos(tmp_path / "old", [0]), "--bridge", bridge, "--view", "pier")
    page = sign_in("admin", f"/view?bridge={bridge}&name=pier")
    page.get_by_text("The camera now points elsewhere").click()
    press(page, "Save")
    expect(page.get_by_text("no picture since its camera was re-aimed")).to_be_visible()
    expect(page.get_by_role("button", name="Set the scale")).to_have_count(0)
    expect(page.get_by_role("checkbox", name="points elsewhere")).not_to_be_checked()

    shown.run("import", write_photos(tmp_path / "new", [1]), "--bridge", bridge, "--view", "pier")
    page.reload()
    Viewer(page).click((225, 100), (675, 100))
    type_in(page, "Length between the points (mm)", "112,5")
    press(page, "Set the scale")
    expect(page.get_by_text("it was given to 1 stored photo.")).to_be_visible()
    seen = [each for finding in shown.json("export", "--bridge", bridge) for each in finding["seen"]]
    assert {each["photo"]: each["mm_per_px"] for each in seen} == {
        "p0.jpg": None,
        "p1.jpg": pytest.approx(0.25, 0.02),
    }


def test_settings_take_a_decimal_comma_and_save_nothing_beside_a_bad_number(shown_store, sign_in):
    page = sign_in("admin", "/admin")
    page.get_by_role("tab", name="Settings").click()
    type_in(page, "A device is silent after (hours)", "25,5")
    for days, said, hours in (("0", "Nothing was saved", 25), ("730", "Saved.", 25.5)):
        type_in(page, "Not inspected lately means (days)", days)
        press(page, "Save")
        expect(page.get_by_text(said).first).to_be_visible()
        settle(page)
        with shown_store.reading() as session:
            assert preferences(session).silent_after_h == hours
