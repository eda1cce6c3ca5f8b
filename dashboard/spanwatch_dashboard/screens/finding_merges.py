"""Merge a finding with another, or split photos off it. Each is shown before it is done."""

import streamlit as st

from spanwatch_cloud.actions import entries, verdicts
from spanwatch_cloud.queries.details import Details, Sighting
from spanwatch_cloud.queries.findings import Finding, finding_numbered
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.context import PageContext, on_click, sentence, tell
from spanwatch_dashboard.parts.findings import finding_card, finding_link
from spanwatch_dashboard.web.pictures import sighting_thumbnail
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_OFFERED, _CARD_PX, _TO_SPLIT = 6, 190, 18


def draw_merges(context: PageContext, details: Details) -> None:
    if not context.person.may("reviewer"):
        if details.suggested_merges:
            html.heading("It may be the same as")
            html.cards(map(finding_card, details.suggested_merges[:_OFFERED]))
        return
    merging, splitting = st.tabs(["Merge", "Split"], key=f"merges-{details.finding.id}")
    with merging:
        _draw_merging(context.apart(), details)
    with splitting:
        _draw_splitting(context, details)


def _draw_merging(context: PageContext, details: Details) -> None:
    finding, suggested = details.finding, details.suggested_merges
    key = f"merge-with-{finding.id}-{hash(details.snapshot.numbers)}"
    offered = [*suggested, *(each for each in details.neighbours if each not in suggested)][:_OFFERED]
    with st.container(horizontal=True):
        for other in offered:
            with st.container(width=_CARD_PX, gap="xsmall"):
                html.note("It may be the same as" if other in suggested else "In the same photo")
                html.show(finding_card(other))
                choose = {key: str(other.number)}
                st.button("Preview a merge", f"try-{other.id}", on_click=st.session_state.update, kwargs=choose)
                if other in suggested:
                    done = f"Findings {finding.number} and {other.number} stay apart."
                    apart = on_click(context.attempt, verdicts.keep_apart, [finding.id, other.id], done=done)
                    st.button("Keep apart", f"apart-{other.id}", on_click=apart)
    with st.container(width=380):
        number = inputs.whole_number_input(context, "The number of this bridge's other finding", key, 1, 10**9)
    if not number or context.unreadable:
        return
    try:
        other = context.read(finding_numbered, context.chosen, finding.bridge, number)
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
        return
    if other.id == finding.id:
        html.notice("That is this finding.", "warn")
        return
    html.cards(map(finding_card, (finding, other)))
    html.note(
        f"These two become finding {min(finding.number, other.number)}, with "
        f"{finding.sighting_count + other.sighting_count:,} sightings and all their entries. A split takes it back."
    )
    st.button("Merge them", f"merge-{other.id}", on_click=on_click(_merge, context, finding, other), type="primary")


def _merge(context: PageContext, finding: Finding, other: Finding) -> None:
    merged = context.attempt(entries.merge, finding.id, other.id)
    if merged.standing == "disputed":
        tell(f"Merged into finding {merged.number}. Its parts were judged differently, so give it a verdict.", "warn")
    else:
        tell(f"Merged into finding {merged.number}.")


def _draw_splitting(context: PageContext, details: Details) -> None:
    html.note("Tick the photos that show another defect. To divide one crack at a point, use Cut in the viewer.")
    if len(sightings := list(details.sightings.values())) < 2:
        return
    key = f"split-{details.finding.id}-{hash(details.snapshot.numbers)}"
    listed = sightings[_TO_SPLIT * inputs.page_of(key) :]
    with st.container(horizontal=True):
        for index, each in enumerate(listed[:_TO_SPLIT], _TO_SPLIT * inputs.page_of(key) + 1):
            with st.container(width=_CARD_PX, gap="xsmall"):
                html.show(_card(each))
                st.checkbox(f"Split off photo {index}", key=f"{key}-{each.id}", persist_state="page")
    inputs.pager(key, len(listed), _TO_SPLIT)
    leaving = [each for each in sightings if st.session_state.get(f"{key}-{each.id}")]
    if len(leaving) == len(sightings):
        html.notice("Leave at least one photo with this finding.", "warn")
    elif leaving:
        left = count(len(sightings) - len(leaving), "photo")
        html.heading("These become a finding of their own", f"The other has {left}. A merge takes it back.")
        html.cards(map(_card, leaving[:_TO_SPLIT]), small=True)
        split = on_click(_split, context, key, [each.id for each in leaving])
        st.button("Split", f"{key}-{hash(tuple(each.id for each in leaving))}", on_click=split, type="primary")


def _split(context: PageContext, key: str, leaving: list[str]) -> None:
    tell(html.join(["They are now", finding_link(context.attempt(entries.split, leaving))]))
    for each in leaving:
        st.session_state[f"{key}-{each}"] = False


def _card(sighting: Sighting) -> html.Html:
    return html.card(sighting_thumbnail(sighting.id), "", sighting.day, html.faint(sighting.photo_path))
