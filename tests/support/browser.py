"""Chromium, and a dashboard to point it at."""

from playwright.sync_api import expect

from tests.support.services import require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]

expect.set_options(timeout=40_000)


def launch(playwright):
    return playwright.chromium.launch(
        executable_path=require("chromium", "chromium-browser", "google-chrome"), args=QUIET
    )


def start_dashboard(site):
    return site.start("spanwatch_cloud", "dashboard", "--data", site.folder.path).wait_for("ready:")


def settle(page):
    """Until the page has been drawn to its end."""
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def choose(page, label, option):
    box = page.get_by_role("combobox", name=label).locator("visible=true").first
    box.scroll_into_view_if_needed()
    # A scroll closes an open list, and its event comes only with the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box.click()
    page.get_by_role("option", name=option).first.click()


def fill(page, label, text):
    field = page.get_by_label(label, exact=True).locator("visible=true").first
    field.fill(text)
    field.blur()
