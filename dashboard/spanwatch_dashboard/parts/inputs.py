"""Inputs that several pages have. A select box shows its options as plain text; other widgets' labels are Markdown."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from spanwatch_cloud.actions.views import MATERIALS
from spanwatch_cloud.findings.wording import MM_IN_INCH, time_of
from spanwatch_cloud.queries.bridges import bridge_by_id, matching, ranked_bridges
from spanwatch_cloud.store.bridge_ids import bridge_named
from spanwatch_cloud.store.tables import BridgeRow, FrameRow
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.context import PageContext, sentence
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.typed_numbers import POSITIVE, Range, plain

UNREADABLE = -(10**9)
"""Stands for text that is no number. It is true, and outside every range, so it cannot pass for an empty field."""
_LISTED = 300
_DISTANCE = Range(0, 3000, above=True)


def bridge_choices(context: PageContext, key: str, first: str | None = None) -> dict[str, str]:
    """Id → what to show. With more bridges than a list holds, a search narrows it."""
    with context.reading() as session:
        bridges = ranked_bridges(session, limit=_LISTED + 1)
        if len(bridges) > _LISTED and (
            words := st.text_input("Find a bridge", key=f"{key}-words", placeholder="Name or id")
        ):
            bridges = ranked_bridges(session, *matching(words), limit=_LISTED)
        bridges += filter(None, [bridge_by_id(session, first)] if first else [])
    return {each.id: name_of(each) for each in sorted(bridges, key=lambda each: each.name.casefold())}


def choose_bridge(
    context: PageContext, key: str, label: str = "Bridge", none: str = "Choose a bridge", linked: bool = True
) -> str | None:
    """With `linked`, the choice is kept in the page's address."""
    wanted = None
    if linked and (named := context.query.get("bridge")):
        with context.reading() as session:
            wanted = bridge.id if (bridge := bridge_named(session, named)) else None
    choices, key = bridge_choices(context, key, wanted), f"{key}-{wanted}"
    start_at(key, wanted if wanted in choices else None)

    def remember() -> None:
        st.query_params.pop("bridge", None)
        if chosen := st.session_state[key]:
            st.query_params["bridge"] = chosen

    return st.selectbox(
        label, choices, None, choices.__getitem__, key, on_change=remember if linked else None, placeholder=none
    )


def start_at(key: str, value: object) -> str:
    """A widget that is given its first value this way, and no default, can be emptied."""
    st.session_state.setdefault(key, value)
    return key


def name_of(bridge: BridgeRow) -> str:
    return bridge.name if bridge.name == bridge.id else f"{bridge.name} ({bridge.id})"


def no_bridges(context: PageContext) -> bool:
    """Says what to do, if there is none."""
    with context.reading() as session:
        if ranked_bridges(session, limit=1):
            return False
    first = html.join([html.link("Add a bridge or import your inventory", "admin"), "to begin."])
    html.notice(
        html.join(["There are no bridges yet.", first if context.person.may("admin") else "An admin can add them."])
    )
    return True


def place_inputs(key: str, held: Any = None) -> dict[str, str | None]:
    columns, place = st.columns(4), dict[str, str | None]()
    for column, (field, example) in zip(
        columns, (("span", "2"), ("element", "girder"), ("face", "north")), strict=False
    ):
        typed = column.text_input(
            field.capitalize(), getattr(held, field, None) or "", 64, f"{key}-{field}", placeholder=f"e.g. {example}"
        )
        place[field] = typed.strip() or None
    start_at(f"{key}-material", held.material if held else None)
    return place | {
        "material": columns[3].selectbox("Material", MATERIALS, None, key=f"{key}-material", placeholder="Not known")
    }


def number_input(
    context: PageContext,
    label: str,
    key: str,
    allowed: Range,
    value: float | None = None,
    placeholder: str | None = None,
    required: bool = False,
    digits: int = 12,
) -> float | None:
    """Draw a field for a number, inside or outside a form. Returns None only if it is empty.

    It is a text field, because a browser's number field drops commas and whatever is out of range. Text that cannot
    be read is explained below the field and gives `UNREADABLE`, and `context.attempt` then refuses every action.
    """
    shown = "" if value is None else plain(value, digits)
    with st.container(gap="xsmall"):
        typed = st.text_input(label, shown, key=key, placeholder=placeholder, autocomplete="off").strip()
        try:
            if required and not typed:
                raise SpanwatchError(f"type a number {allowed}")
            if typed == shown:  # what was rounded for the eye is not a change
                return value
            return allowed.read(typed) if typed else None
        except SpanwatchError as error:
            html.notice(sentence(error), "bad")
            context.unreadable.append(label)
            return UNREADABLE


def whole_number_input(
    context: PageContext, label: str, key: str, least: int, most: int, value: int | None = None, required: bool = False
) -> int | None:
    """Draw a `number_input` that takes whole numbers alone."""
    number = number_input(context, label, key, Range(least, most, whole=True), value, required=required)
    return None if number is None else int(number)


def length_input(context: PageContext, label: str, key: str, mm: float | None = None, per: str = "") -> float | None:
    """Draw a `number_input` for a length that is typed in the chosen units, and returned in mm."""
    units, factor = context.chosen.units, MM_IN_INCH if context.chosen.units == "in" else 1
    shown = None if mm is None else mm / factor
    typed = number_input(context, f"{label} ({units}{per})", f"{key}-{units}", POSITIVE, shown, digits=4)
    return mm if typed == shown else _converted(typed, factor)


def distance_input(context: PageContext, key: str) -> float | None:
    """Draw a `number_input` for the distance to the surface, which is returned in metres."""
    units, factor = ("ft", 0.3048) if context.chosen.units == "in" else ("m", 1)
    return _converted(number_input(context, f"Distance to the surface ({units})", f"{key}-{units}", _DISTANCE), factor)


def _converted(typed: float | None, factor: float) -> float | None:
    return typed if typed is None or typed == UNREADABLE else typed * factor


def pager(key: str, shown: int, size: int) -> None:
    """Below a list that was asked for one more than it shows, so that nothing needs counting."""
    if (page := page_of(key)) or shown > size:
        with st.container(horizontal=True, vertical_alignment="center"):
            for label, step, off in (("Previous", -1, not page), ("Next", 1, shown <= size)):
                st.button(
                    label,
                    f"{key}-{label}",
                    on_click=st.session_state.__setitem__,
                    args=(f"page-{key}", page + step),
                    disabled=off,
                )
            html.note(f"Page {page + 1}")


def page_of(key: str) -> int:
    return int(st.session_state.get(f"page-{key}", 0))


def tick_photos(
    context: PageContext, frames: Sequence[FrameRow], key: str, columns: Mapping[str, Callable[[FrameRow], object]]
) -> list[FrameRow]:
    """A table whose cells are plain text."""
    rows = [
        {"Photo": each.name, "Folder": "/".join(each.folder.split("/")[-3:]), "Taken": time_of(each, context.chosen)}
        | {name: read(each) or "" for name, read in columns.items()}
        for each in frames
    ]
    key = f"{key}-{hash(tuple(each.id for each in frames))}"  # ticks must not outlive the rows that they were set on
    table = st.dataframe(rows, height=min(320, 38 + 35 * len(rows)), hide_index=True, key=key, on_select="rerun")
    return [frames[index] for index in table["selection"]["rows"]]
