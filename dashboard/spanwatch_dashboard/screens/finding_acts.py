"""What a reviewer can do on a finding's page."""

from datetime import datetime

import streamlit as st

from spanwatch_cloud.actions import entries, tiles, verdicts
from spanwatch_cloud.queries.details import Details, Sighting
from spanwatch_cloud.queries.findings import Finding
from spanwatch_cloud.queries.values import Snapshot
from spanwatch_cloud.reports import pictures
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.context import PageContext, on_click, tell, telling
from spanwatch_dashboard.parts.entries import VERDICTS, enter
from spanwatch_dashboard.parts.findings import finding_link
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_SUGGESTED = 3
_SUBMITS = {form: f"submit-{form}" for form in ("note", "rating", "repair")}


def draw_verdicts(context: PageContext, shown: Snapshot) -> None:
    with st.container(horizontal=True):
        for label, kind in VERDICTS.items():
            record = on_click(enter, context, shown, verdicts.record_verdict, kind)
            st.button(label, f"{kind}-{shown.finding_id}", on_click=record)


def draw_suggestions(context: PageContext, finding: Finding, others: list[Finding]) -> None:
    html.heading("It may be the same crack as")
    for column, other in zip(st.columns(_SUGGESTED), others, strict=False):
        with column:
            st.image(context.read(pictures.whole, other.shown, most_px=380))
            html.show(finding_link(other))
            if context.person.may("reviewer"):
                st.button("Merge them", f"merge-with-{other.id}", on_click=on_click(_merge, context, finding, other.id))
                keep_apart = on_click(context.attempt, verdicts.keep_apart, [finding.id, other.id])
                st.button("Keep apart", f"apart-{other.id}", on_click=keep_apart)


def draw_more(context: PageContext, details: Details, shown: Sighting) -> None:
    with st.container(horizontal=True):
        if details.undoable:
            last, kind = details.undoable
            what = "verdict" if kind in VERDICTS.values() else "repair" if kind == "repaired" else kind
            st.button(f"Undo my last {what}", f"undo-{last}", on_click=on_click(context.run, tiles.undo, last))
        if shown.device:
            st.button("Ask the device for the pixels around it", on_click=on_click(_ask, context, shown.id))
    page, drawn = context.query.get("id", ""), _drawn_from(details)
    note, rating, repair, merging, splitting = st.tabs(["Note", "Rate", "Repaired", "Merge", "Split"])
    with note, st.form(f"note-{page}", clear_on_submit=True, border=False):
        text = st.text_area("Note", max_chars=verdicts.MAX_NOTE_CHARS, label_visibility="collapsed")
        if st.form_submit_button("Add the note", key=_SUBMITS["note"]):
            with telling():
                enter(context, drawn.snapshot, verdicts.add_note, text)
    with repair, st.form(f"repair-{page}", border=False):
        today = datetime.now(context.chosen.zone).date()
        day = st.date_input(
            "Day of the repair. It reopens if a later photo shows it.", today, max_value=today, width=380
        )
        if st.form_submit_button("Mark repaired", key=_SUBMITS["repair"]):
            with telling():
                enter(context, drawn.snapshot, verdicts.mark_repaired, day)
    with splitting, st.form(f"split-{page}", border=False):
        names = {each.id: each.name for each in details.sightings.values()}
        leaving = st.multiselect("The photos that show another crack", names, format_func=names.__getitem__)
        if st.form_submit_button("Split", disabled=len(names) < 2):
            with telling():
                if not leaving:
                    raise SpanwatchError("choose the photos that show another crack")
                tell(html.join(["They are now", finding_link(context.attempt(entries.split, leaving))]))
    with rating, st.form(f"rate-{page}-{drawn.rated_state}-{drawn.gauge_mm}", border=False):
        _draw_rating(context.apart(), drawn, f"{page}-{drawn.rated_state}-{drawn.gauge_mm}")
    with merging, st.form(f"merge-{page}", border=False):
        _draw_merging(context.apart(), details.finding, page)


def _drawn_from(details: Details) -> Details:
    """Give what the forms were drawn from. One is submitted in the page's next run, by when the finding may differ."""
    if not any(map(st.session_state.get, _SUBMITS.values())):
        st.session_state["drawn"] = details
    drawn: Details = st.session_state["drawn"]
    return drawn


def _draw_rating(context: PageContext, drawn: Details, key: str) -> None:
    left, right = st.columns(2)
    state_key = inputs.start_at(f"state-{key}", drawn.rated_state)
    state = left.selectbox("Your condition state", (1, 2, 3, 4), None, key=state_key, placeholder="As suggested")
    with right:
        gauge_mm = inputs.length_input(context, "Width by a gauge", f"gauge-{key}", drawn.gauge_mm)
    if st.form_submit_button("Save the rating", key=_SUBMITS["rating"]):
        with telling():
            if gauge_mm != drawn.gauge_mm:
                enter(context, drawn.snapshot, verdicts.read_gauge, gauge_mm)
            if state != drawn.rated_state:
                enter(context, drawn.snapshot, verdicts.rate, state)


def _draw_merging(context: PageContext, finding: Finding, page: str) -> None:
    with st.container(width=380):
        number = inputs.whole_number_input(
            context, "The number of this bridge's other finding", f"other-{page}", 1, 10**9
        )
    if st.form_submit_button("Merge"):
        with telling():
            context.require_readable()
            if not number:
                raise SpanwatchError("type the other finding's number")
            _merge(context, finding, number)


def _merge(context: PageContext, finding: Finding, other: str | int) -> None:
    merged = context.attempt(entries.merge, finding, other)
    if merged.standing == "disputed":
        tell(f"Merged into finding {merged.number}. Its parts were judged differently, so give it a verdict.", "warn")
    else:
        tell(f"Merged into finding {merged.number}.")


def _ask(context: PageContext, sighting_id: str) -> None:
    asked = context.attempt(tiles.ask_for_surroundings, sighting_id)
    st.toast(f"Asked for {count(asked, 'tile')}. They come when the device next calls." if asked else "Asked already.")
