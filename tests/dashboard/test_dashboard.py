"""In a real browser."""

import re
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.photos import write_photos
from tests.support.services import require, wait_for

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
AWKWARD = "**Mill** <img src=x> [Creek](http://a.invalid) :red[1]"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    with browser.new_context(ignore_https_errors=True) as context:
        yield context.new_page()


def link_of(server):
    return re.search(r"http\S+token=\S+", server.output)[0]


def status_of(url, **headers):
    try:
        return urllib.request.urlopen(urllib.request.Request(url, headers=headers)).status
    except urllib.error.HTTPError as error:
        return error.code


def test_from_the_link_to_a_crack(site, page, tmp_path):
    site.run("bridge", "add", "B1", "--name", AWKWARD)
    site.run("bridge", "add", "A0")
    server, home = site.serve(), site.folder.settings().dashboard_url
    site.deliver(site.add_device(), write_photos(tmp_path / "card", [0]))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(link_of(server))
    expect(page.get_by_text(AWKWARD, exact=True)).to_be_visible()
    expect(page.get_by_text("Not inspected")).to_be_visible()

    page.get_by_text("Open →").first.click()
    expect(page.get_by_role("heading", name=AWKWARD)).to_be_visible()
    expect(page.get_by_text("p0.jpg").first).to_be_visible()
    loaded = "[...document.images].filter(image => image.naturalWidth >= 256).map(image => image.src)"
    wait_for(lambda: len(page.evaluate(loaded)) >= 2)
    assert {status_of(source) for source in page.evaluate(loaded)} == {401}

    page.get_by_text("See it whole").first.click()
    page.get_by_role("button", name="Ask the device").click()
    expect(page.get_by_text("Asked for")).to_be_visible()
    page.reload()
    expect(page.get_by_text("Tile by tile")).to_be_visible()

    page.get_by_role("link", name="Devices").first.click()
    expect(page.get_by_role("row", name=re.compile("drone B1 (just now|1 minute ago)"))).to_be_visible()
    site.run("user", "remove", "admin")
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert [url for url in requested if not url.startswith((home, "data:", "blob:"))] == []
    assert "Traceback" not in server.output


def test_nothing_is_served_without_a_sign_in_and_a_link_works_once(site, page):
    server, home = site.serve(), site.folder.settings().dashboard_url
    for path in ("/", "/media/x.jpg", "/_stcore/health", "/_stcore/stream", "/sign-in", "/sign-in?token=guess"):
        assert status_of(home + path) == 401
    assert status_of(link_of(server), Host="rebound.invalid") == 400
    page.goto(home)
    opening = """url => new Promise(done =>
        Object.assign(new WebSocket(url), {onopen: () => done(true), onerror: () => done(false)}))"""
    assert not page.evaluate(opening, home.replace("http", "ws") + "/_stcore/stream")
    page.goto(link_of(server))
    expect(page.get_by_text("Signed in as admin")).to_be_visible()
    assert status_of(link_of(server)) == 401
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are signed out")).to_be_visible()
    assert page.goto(home).status == 401


def test_colleague_signs_in_over_tls(site, page):
    site.set_up_tls().start("spanwatch_cloud", "dashboard", "--data", site.folder.path).wait_for("ready:")
    page.goto(site.run("user", "add", "inspector", "--role", "viewer").stdout.strip())
    expect(page.get_by_text("Signed in as inspector (viewer)")).to_be_visible()
    assert page.url.startswith("https://localhost:")
    assert [(c["secure"], c["httpOnly"]) for c in page.context.cookies() if "spanwatch" in c["name"]] == [(True, True)]
