"""The frame around every page."""

from functools import partial

import streamlit as st

from spanwatch_cloud.actions import people
from spanwatch_cloud.store.database import Store, StoreUnavailableError
from spanwatch_dashboard.parts import NO_DATABASE, SIGNED_OUT, Visit, note
from spanwatch_dashboard.views import bridge, bridges, devices, finding


def draw(store: Store, cookie: str) -> None:
    st.set_page_config(page_title="spanwatch", page_icon=None, layout="wide")
    try:
        _draw(store, st.context.cookies.get(cookie, ""))
    except StoreUnavailableError:
        st.error(NO_DATABASE)


def _draw(store: Store, secret: str) -> None:
    with store.reading() as session:
        person = people.signed_in(session, secret)
    if not person:
        st.info(SIGNED_OUT)
        return
    visit = Visit(store, secret, person, {})
    for name, view in {"bridges": bridges, "bridge": bridge, "finding": finding, "devices": devices}.items():
        visit.pages[name] = st.Page(
            partial(view.draw, visit),
            title=name.capitalize(),
            url_path=name,
            default=view is bridges,
            visibility="hidden" if view in (bridge, finding) else "visible",
        )
    st.html("<style>[data-testid=stMainBlockContainer] {padding-top: 4.5rem; max-width: 1280px}</style>")
    st.navigation(list(visit.pages.values()), position="top").run()
    st.divider()
    with st.container(horizontal=True, vertical_alignment="center"):
        note(f"Only cracks in photographed concrete are assessed. Signed in as {person.name} ({person.role}).")
        st.button("Sign out", on_click=_sign_out, args=(store, secret))


def _sign_out(store: Store, secret: str) -> None:
    with store.writing() as session:
        people.sign_out(session, secret)
