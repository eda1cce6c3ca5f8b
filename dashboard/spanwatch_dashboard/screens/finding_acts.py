"""What a reviewer can do on a finding's page."""

from datetime import datetime

import streamlit as st

from spanwatch_cloud.actions import tiles, verdicts
from spanwatch_cloud.findings.history import History
from spanwatch_cloud.findings.standing import undoable
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import numbered
from spanwatch_cloud.store.tables import FindingRow, SightingRow
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.findings import finding_link
from spanwatch_dashboard.parts.visit import Visit, on_click, tell, telling
from spanwatch_shared.console import count

_SUGGESTED = 3


def name_of(sighting: SightingRow) -> str:
    return f"{sighting.frame.inspection[:10]} · {sighting.frame.name} · {sighting.id[:4]}"


def draw_verdicts(visit: Visit, finding: FindingRow) -> None:
    with st.container(horizontal=True):
        for label, kind in (("Crack", "crack"), ("Not a crack", "not-crack"), ("Unsure", "unsure")):
            st.button(label, f"{kind}-{finding.id}", on_click=on_click(visit.attempt, verdicts.judge, finding.id, kind))


def draw_suggestions(visit: Visit, session: Session, finding: FindingRow, others: list[FindingRow]) -> None:
    html.heading("It may be the same crack as")
    for column, other in zip(st.columns(_SUGGESTED), others, strict=False):
        with column:
            st.image(pictures.whole(session, session.get_one(SightingRow, other.shown), most_px=380))
            html.show(finding_link(other))
            for label, action in (
                (("Merge them", verdicts.merge), ("Keep apart", verdicts.keep_apart))
                if visit.person.may("reviewer")
                else ()
            ):
                st.button(
                    label, f"{label}-{other.id}", on_click=on_click(visit.attempt, action, [finding.id, other.id])
                )


def draw_more(visit: Visit, finding: FindingRow, history: History, shown: SightingRow) -> None:
    with st.container(horizontal=True):
        if last := undoable(history.verdicts, visit.person.name):
            what = {"not-crack": "verdict", "crack": "verdict", "unsure": "verdict", "repaired": "repair"}.get(
                last.kind, last.kind
            )
            st.button(f"Undo my last {what}", f"undo-{last.id}", on_click=on_click(visit.attempt, tiles.undo, last.id))
        if shown.frame.device:
            st.button("Ask the device for the pixels around it", on_click=on_click(_ask, visit, shown.id))
    note, rating, repair, merging, splitting = st.tabs(["Note", "Rate", "Repaired", "Merge", "Split"])
    with note, st.form(f"note-{finding.id}", clear_on_submit=True, border=False):
        text = st.text_area("Note", max_chars=verdicts.MAX_NOTE_CHARS, label_visibility="collapsed")
        if st.form_submit_button("Add the note"):
            with telling():
                visit.attempt(verdicts.add_note, finding.id, text)
    with rating, st.form(f"rate-{finding.id}-{finding.rated_state}-{finding.gauge_mm}", border=False):
        _draw_rating(visit, finding)
    with repair, st.form(f"repair-{finding.id}", border=False):
        today = datetime.now(visit.chosen.zone).date()
        day = st.date_input(
            "Day of the repair. It reopens if a later photo shows it.", today, max_value=today, width=380
        )
        if st.form_submit_button("Mark repaired"):
            with telling():
                visit.attempt(verdicts.mark_repaired, finding.id, day)
    with merging, st.form(f"merge-{finding.id}", border=False):
        number = st.number_input("The number of this bridge's other finding", 1, 10**9, None, width=380)
        if st.form_submit_button("Merge") and number:
            with telling("Merged."), visit.reading() as session:
                visit.attempt(verdicts.merge, [finding.id, numbered(session, finding.bridge, number).id])
    with splitting, st.form(f"split-{finding.id}", border=False):
        names = {each.id: name_of(each) for each in history.sightings[::-1]}
        leaving = st.multiselect("The photos that show another crack", names, format_func=names.__getitem__)
        if st.form_submit_button("Split", disabled=len(names) < 2) and leaving:
            with telling():
                tell(f"They are now finding {visit.attempt(verdicts.split, leaving).number}.")


def _draw_rating(visit: Visit, finding: FindingRow) -> None:
    left, right = st.columns(2)
    key = inputs.start_at(f"state-{finding.id}-{finding.rated_state}", finding.rated_state)
    state = left.selectbox("Your condition state", (1, 2, 3, 4), None, key=key, placeholder="As suggested")
    with right:
        gauge_mm = inputs.length_input(
            visit, "Width by a gauge", f"gauge-{finding.id}-{finding.gauge_mm}", finding.gauge_mm
        )
    if st.form_submit_button("Save the rating"):
        with telling():
            if state != finding.rated_state:
                visit.attempt(verdicts.rate, finding.id, state)
            if gauge_mm != finding.gauge_mm:
                visit.attempt(verdicts.read_gauge, finding.id, gauge_mm)


def _ask(visit: Visit, sighting_id: str) -> None:
    asked = visit.attempt(tiles.ask_for_surroundings, sighting_id)
    st.toast(f"Asked for {count(asked, 'tile')}. They come when the device next calls." if asked else "Asked already.")
