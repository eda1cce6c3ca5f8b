"""The frame around every page."""

import logging
from functools import partial
from typing import Literal

import streamlit as st

from spanwatch_cloud.actions import signing_in
from spanwatch_cloud.queries.values import StoreUnavailableError
from spanwatch_cloud.queries.wording import SCOPE
from spanwatch_dashboard.parts import html, scripts
from spanwatch_dashboard.parts.context import SIGNED_OUT, PageContext, sentence
from spanwatch_dashboard.screens import (
    account,
    admin,
    bridge,
    corrections,
    devices,
    finding,
    models,
    photo,
    review,
    today,
    upload,
    view,
)
from spanwatch_dashboard.site import NO_DATABASE, Site
from spanwatch_shared.errors import SpanwatchError

log = logging.getLogger(__name__)

# page → the least role, and whether it is in the menu. The actions check roles too.
_PAGES = {
    today: ("viewer", True),
    review: ("reviewer", True),
    upload: ("reviewer", True),
    corrections: ("reviewer", True),
    devices: ("viewer", True),
    models: ("viewer", True),
    admin: ("admin", True),
    bridge: ("viewer", False),
    finding: ("viewer", False),
    photo: ("viewer", False),
    view: ("viewer", False),
    account: ("viewer", False),
}


def draw(site: Site) -> None:
    st.set_page_config(page_title="spanwatch", page_icon=None, layout="wide")
    try:
        _draw(site, st.context.cookies.get(site.cookie, ""))
    except StoreUnavailableError:
        html.notice(NO_DATABASE, "bad")
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
    except Exception:
        log.exception("a page could not be drawn")
        html.notice("This page could not be drawn. Reload it; if that does not help, the server's log says why.", "bad")


def _draw(site: Site, secret: str) -> None:
    if not (person := site.person(secret)):
        st.html(html.tag("p", SIGNED_OUT, " ", html.tag("a", "Sign in", href="/")))
        return
    context, pages = PageContext(site, secret, person, site.preferences(), st.query_params), []
    for screen, (role, in_menu) in _PAGES.items():
        name = screen.__name__.rpartition(".")[2]
        run = (
            partial(screen.draw, context)
            if person.may(role)
            else partial(html.notice, f"This page needs the role {role}.")
        )
        shown: Literal["visible", "hidden"] = "visible" if in_menu and person.may(role) else "hidden"
        pages.append(st.Page(run, title=name.capitalize(), url_path=name, default=screen is today, visibility=shown))
    page = st.navigation(pages, position="top")
    with st.container(gap=None, key="told"):  # always there, so that nothing below it moves and loses its state
        scripts.prepare_page()
        for text, tone in st.session_state.pop("told", []):
            html.notice(text, tone)
    with st.container(key=f"page-{page.url_path}"):
        page.run()
    st.divider()
    with st.container(horizontal=True, vertical_alignment="center"):
        html.note(SCOPE, f"Signed in as {person.name} ({person.role}).", html.link("Password", "account"))
        st.button("Sign out", on_click=partial(site.write, signing_in.sign_out, secret))
