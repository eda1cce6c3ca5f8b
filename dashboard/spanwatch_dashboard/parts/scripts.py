"""The few things that need a script in the browser. Their data is never read as HTML."""

import base64
import secrets
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

_DROP = """<div class="sw-drop"><div>Drop a flight's folder, photos or videos here</div>
<label>Choose a folder<input type="file" webkitdirectory></label><label>Choose files<input type="file" multiple></label>
<progress hidden></progress><div role="status"></div></div><style>.st-key-send { display: none }</style>"""


@cache
def _component(name: str, markup: str | None = None) -> Any:
    script = Path(__file__).with_name(f"{name}.js").read_text()
    return st.components.v2.component(f"spanwatch_{name}", html=markup, js=script, isolate_styles=False)


def prepare_page() -> None:
    st.html(Path(__file__).with_name("style.css"))
    _component("links")(key="links")


def drop_zone(flight: dict[str, Any], unreadable: str | None) -> None:
    """Draw the drop zone, as the end of a form. A drop submits the form, and is sent with the `flight` that follows."""
    st.form_submit_button("Send", key="send", on_click=lambda: st.session_state.update(dropped=secrets.token_hex(8)))
    data = {"flight": flight | {"unreadable": unreadable}, "submission": st.session_state.get("dropped")}
    _component("drop", _DROP)(data=data, key="drop")


def keep_refreshing(every_s: float = 2) -> None:
    """Run the calling fragment again at that interval."""
    _component("refresh")(data=[every_s, secrets.token_hex(8)], key="refresh", on_tick_change=lambda: None)


def pointer(jpeg: bytes, most: int, key: str, alt: str) -> list[tuple[float, float]]:
    """Draw a picture, and return the points that were clicked, as shares of the picture's width and height."""
    clicked = (st.session_state.get(key) or {}).get("points") or []
    points = [(min(max(float(x), 0), 0.9999), min(max(float(y), 0), 0.9999)) for x, y in clicked[:most]]
    data = {
        "picture": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}",
        "points": points,
        "most": most,
        "alt": alt,
    }
    _component("pointer")(data=data, key=key, on_points_change=lambda: None)
    return points
