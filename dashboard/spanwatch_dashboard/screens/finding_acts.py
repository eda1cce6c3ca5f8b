"""What a reviewer can do on a finding's page."""

from dataclasses import dataclass
from datetime import datetime

import streamlit as st

from spanwatch_cloud.actions import tiles, verdicts
from spanwatch_cloud.findings.history import History
from spanwatch_cloud.findings.staleness import Snapshot
from spanwatch_cloud.findings.standing import undoable
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import numbered, photo_path
from spanwatch_cloud.store.tables import FindingRow, SightingRow
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.context import PageContext, on_click, tell, telling
from spanwatch_dashboard.parts.entries import enter
from spanwatch_dashboard.parts.findings import finding_link
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_SUGGESTED = 3
_SUBMITS = {form: f"submit-{form}" for form in ("note", "rating", "repair")}


def name_of(history: History, sighting: SightingRow) -> str:
    return f"{sighting.frame.inspection[:10]} · {photo_path(history.session, sighting.frame)} · {sighting.id[:4]}"


@dataclass(frozen=True)
class _Drawn:
    """What the forms were drawn from. A form is submitted in the page's next run, by when the finding may differ."""

    finding: Snapshot
    state: int | None
    gauge_mm: float | None


def draw_verdicts(context: PageContext, history: History) -> None:
    shown = Snapshot.of(history)
    with st.container(horizontal=True):
        for label, kind in (("Crack", "crack"), ("Not a crack", "not-crack"), ("Unsure", "unsure")):
            st.button(
                label,
                f"{kind}-{shown.finding_id}",
                on_click=on_click(enter, context, shown, verdicts.record_verdict, kind),
            )


def draw_suggestions(context: PageContext, session: Session, finding: FindingRow, others: list[FindingRow]) -> None:
    html.heading("It may be the same crack as")
    for column, other in zip(st.columns(_SUGGESTED), others, strict=False):
        with column:
            st.image(pictures.whole(session, session.get_one(SightingRow, other.shown), most_px=380))
            html.show(finding_link(other))
            if context.person.may("reviewer"):
                st.button(
                    "Merge them", f"merge-with-{other.id}", on_click=on_click(_merge, context, finding.id, other.id)
                )
                keep_apart = on_click(context.attempt, verdicts.keep_apart, [finding.id, other.id])
                st.button("Keep apart", f"apart-{other.id}", on_click=keep_apart)


def draw_more(context: PageContext, finding: FindingRow, history: History, shown: SightingRow) -> None:
    with st.container(horizontal=True):
        if last := undoable(history.record.entries, context.person.name):
            what = {"not-crack": "verdict", "crack": "verdict", "unsure": "verdict", "repaired": "repair"}.get(
                last.kind, last.kind
            )
            st.button(
                f"Undo my last {what}", f"undo-{last.id}", on_click=on_click(context.attempt, tiles.undo, last.id)
            )
        if shown.frame.device:
            st.button("Ask the device for the pixels around it", on_click=on_click(_ask, context, shown.id))
    page, drawn = context.query.get("id", ""), _drawn_from(finding, history)
    note, rating, repair, merging, splitting = st.tabs(["Note", "Rate", "Repaired", "Merge", "Split"])
    with note, st.form(f"note-{page}", clear_on_submit=True, border=False):
        text = st.text_area("Note", max_chars=verdicts.MAX_NOTE_CHARS, label_visibility="collapsed")
        if st.form_submit_button("Add the note", key=_SUBMITS["note"]):
            with telling():
                enter(context, drawn.finding, verdicts.add_note, text)
    with repair, st.form(f"repair-{page}", border=False):
        today = datetime.now(context.chosen.zone).date()
        day = st.date_input(
            "Day of the repair. It reopens if a later photo shows it.", today, max_value=today, width=380
        )
        if st.form_submit_button("Mark repaired", key=_SUBMITS["repair"]):
            with telling():
                enter(context, drawn.finding, verdicts.mark_repaired, day)
    with splitting, st.form(f"split-{page}", border=False):
        names = {each.id: name_of(history, each) for each in history.sightings[::-1]}
        leaving = st.multiselect("The photos that show another crack", names, format_func=names.__getitem__)
        if st.form_submit_button("Split", disabled=len(names) < 2):
            with telling():
                if not leaving:
                    raise SpanwatchError("choose the photos that show another crack")
                tell(html.join(["They are now", finding_link(context.attempt(verdicts.split, leaving))]))
    with rating, st.form(f"rate-{page}-{drawn.state}-{drawn.gauge_mm}", border=False):
        _draw_rating(context.apart(), drawn, f"{page}-{drawn.state}-{drawn.gauge_mm}")
    with merging, st.form(f"merge-{page}", border=False):
        _draw_merging(context.apart(), finding, page)


def _drawn_from(finding: FindingRow, history: History) -> _Drawn:
    """An outdated figure is left out, so that typing it again is a new entry."""
    if not any(map(st.session_state.get, _SUBMITS.values())):
        state = None if finding.rating_outdated else finding.rated_state
        gauge_mm = None if finding.gauge_outdated else finding.gauge_mm
        st.session_state["drawn"] = _Drawn(Snapshot.of(history), state, gauge_mm)
    drawn: _Drawn = st.session_state["drawn"]
    return drawn


def _draw_rating(context: PageContext, drawn: _Drawn, key: str) -> None:
    left, right = st.columns(2)
    state_key = inputs.start_at(f"state-{key}", drawn.state)
    state = left.selectbox("Your condition state", (1, 2, 3, 4), None, key=state_key, placeholder="As suggested")
    with right:
        gauge_mm = inputs.length_input(context, "Width by a gauge", f"gauge-{key}", drawn.gauge_mm)
    if st.form_submit_button("Save the rating", key=_SUBMITS["rating"]):
        with telling():
            if gauge_mm != drawn.gauge_mm:
                enter(context, drawn.finding, verdicts.read_gauge, gauge_mm)
            if state != drawn.state:
                enter(context, drawn.finding, verdicts.rate, state)


def _draw_merging(context: PageContext, finding: FindingRow, page: str) -> None:
    with st.container(width=380):
        number = inputs.whole_number_input(
            context, "The number of this bridge's other finding", f"other-{page}", 1, 10**9
        )
    if st.form_submit_button("Merge"):
        with telling(), context.reading() as session:
            context.require_readable()
            if not number:
                raise SpanwatchError("type the other finding's number")
            _merge(context, finding.id, numbered(session, finding.bridge, number).id)


def _merge(context: PageContext, *finding_ids: str) -> None:
    merged = context.attempt(verdicts.merge, finding_ids)
    if merged.standing == "disputed":
        tell(f"Merged into finding {merged.number}. Its parts were judged differently, so give it a verdict.", "warn")
    else:
        tell(f"Merged into finding {merged.number}.")


def _ask(context: PageContext, sighting_id: str) -> None:
    asked = context.attempt(tiles.ask_for_surroundings, sighting_id)
    st.toast(f"Asked for {count(asked, 'tile')}. They come when the device next calls." if asked else "Asked already.")
