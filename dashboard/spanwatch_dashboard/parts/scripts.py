"""The few things that need a script in the browser. Their data is never read as HTML."""

import secrets
from collections.abc import Sequence
from functools import cache
from typing import Any

import streamlit as st

from spanwatch_dashboard.web.assets import ASSETS

_DROP = """<div class="sw-drop"><div>Drop a flight's folder, photos or videos here</div>
<label>Choose a folder<input type="file" webkitdirectory></label><label>Choose files<input type="file" multiple></label>
<progress hidden></progress><div role="status"></div></div><style>.st-key-send { display: none }</style>"""


@cache
def component(name: str, markup: str | None = None) -> Any:
    """Give the component whose script is the module of that name among the assets."""
    script = f"const loaded = await import(`${{location.origin}}/assets/{name}.js`);\nexport default loaded.default;"
    return st.components.v2.component(f"spanwatch_{name}", html=markup, js=script, isolate_styles=False)


@cache
def styles() -> str:
    return f"<style>{''.join(path.read_text() for path in sorted(ASSETS.glob('*.css')))}</style>"


def prepare_page(paths: Sequence[str], signed_out: bool = False) -> None:
    """Add the script of every page. One whose sign-in has ended is loaded again, as the sign-in page."""
    component("page")(data={"paths": paths, "signedOut": signed_out}, key="page")


def drop_zone(flight: dict[str, Any], unreadable: str | None) -> None:
    """Draw the drop zone, as the end of a form. A drop submits the form, and is sent with the `flight` that follows."""
    st.form_submit_button("Send", key="send", on_click=lambda: st.session_state.update(dropped=secrets.token_hex(8)))
    data = {"flight": flight | {"unreadable": unreadable}, "submission": st.session_state.get("dropped")}
    component("drop", _DROP)(data=data, key="drop")


def keep_refreshing(every_s: float | None) -> None:
    """Draw the page again at that interval. What it has told the person then stays."""

    def tick() -> None:
        st.session_state["told"] = [*st.session_state.get("told-last", []), *st.session_state.get("told", [])]

    component("refresh")(data=[every_s, every_s and secrets.token_hex(8)], key="refresh", on_tick_change=tick)
