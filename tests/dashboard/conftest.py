"""One dashboard serves all these tests. Each has its own bridges and users."""

import os
from contextlib import ExitStack, closing
from itertools import count

import pytest
from playwright.sync_api import sync_playwright

from tests.support.browser import launch, settle, start_dashboard
from tests.support.site import Site

_numbers = count()


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="package")
def shown(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SPANWATCH_DATABASE_URL", raising=False)
        with closing(Site(tmp_path_factory.mktemp("shown"))) as site:
            site.dashboard, site.home = start_dashboard(site), site.folder.settings().dashboard_url
            yield site
            assert "Traceback" not in site.dashboard.output


@pytest.fixture
def new_page(browser):
    with ExitStack() as contexts:

        def make():
            page = contexts.enter_context(browser.new_context(ignore_https_errors=True, has_touch=True)).new_page()
            page.set_default_timeout(40_000)
            return page

        yield make


@pytest.fixture
def sign_in(shown, new_page):
    """A page of a new user with that role. It must ask nothing of any other address."""
    requested = []

    def make(role, path="/"):
        page = new_page()
        page.user = f"{role}-{os.getpid()}-{next(_numbers)}"
        page.on("request", lambda request: requested.append(request.url))
        page.request.get(shown.run("user", "add", page.user, "--role", role).stdout.strip())
        page.goto(shown.home + path)
        settle(page)
        return page

    yield make
    assert [url for url in requested if not url.startswith((shown.home, "data:", "blob:"))] == []


@pytest.fixture
def bridge(shown):
    shown.run("bridge", "add", name := f"bridge-{next(_numbers)}")
    return name
