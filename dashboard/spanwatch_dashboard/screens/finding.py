"""One crack: its pictures, its figures and its history."""

import streamlit as st

from spanwatch_cloud.queries.details import Details, Sighting, read_details
from spanwatch_cloud.queries.series import width_profile
from spanwatch_cloud.reports import pictures
from spanwatch_dashboard.parts import charts, html
from spanwatch_dashboard.parts.context import PageContext, sentence
from spanwatch_dashboard.parts.findings import last_seen, state_badges
from spanwatch_dashboard.screens import finding_acts
from spanwatch_dashboard.web import downloads

_LISTED = 200


def draw(context: PageContext) -> None:
    reviewer, wanted = context.person.may("reviewer"), context.query.get("id", "")
    with context.reading():
        # A reviewer may split off any of its sightings.
        details = context.read(read_details, context.chosen, wanted, context.person.name, None if reviewer else _LISTED)
        if isinstance(details, str):
            html.notice(html.join(["There is no such finding.", sentence(details), html.link("Go to Today", "")]))
            return
        finding = details.finding
        html.title(
            f"Finding {finding.number}", html.link(finding.bridge_name, "bridge", id=finding.bridge), finding.place
        )
        left, right = st.columns([3, 2], gap="large")
        with left:
            sighting, traced = _draw_picture(context, details)
        with right:
            _draw_figures(context, details, sighting)
            if reviewer:
                finding_acts.draw_verdicts(context, details.snapshot)
            st.image(context.read(pictures.place_of, sighting.id), "Its place in the photo", width="stretch")
        if details.suggested_merges:
            finding_acts.draw_suggestions(context, finding, details.suggested_merges)
        _draw_change(context, details, traced)
    html.heading("History")
    if details.entries:
        html.table(("When", "Who", "What"), details.entries[:_LISTED])
    else:
        html.note("No person has said anything of it yet.")
    if reviewer:
        finding_acts.draw_more(context, details, sighting)


def _draw_picture(context: PageContext, details: Details) -> tuple[Sighting, bool]:
    by_id, chosen = details.sightings, details.finding.shown
    with st.container(horizontal=True, vertical_alignment="center"):
        if len(ids := list(dict.fromkeys([chosen, *list(by_id)[:_LISTED]]))) > 1:
            chosen = st.selectbox("Photo", ids, format_func=lambda each: by_id[each].name, label_visibility="collapsed")
        shown = st.segmented_control(
            "Part", ("Close", "Whole"), default="Close", required=True, label_visibility="collapsed"
        )
        traced = st.toggle("Trace", True)
    if shown == "Whole":
        st.image(context.read(pictures.whole, chosen, traced, 1460), width="stretch")
    else:
        st.image(context.read(pictures.close_up, chosen, traced, (760, 560)))
    address = downloads.picture_address(chosen, traced)
    download = html.tag("a", "Download the whole at full resolution", href=address, download="")
    close = None if shown == "Whole" else "Pixel for pixel, where its width was read."
    html.note(close, "Soft, darker parts were not kept.", download)
    if profile := context.read(width_profile, chosen):
        html.heading("Width along the crack", "No width is read on a chip, hole, stain or pen stroke.")
        charts.width_along(profile, context.chosen)
    return by_id[chosen], traced


def _draw_figures(context: PageContext, details: Details, sighting: Sighting) -> None:
    finding, photo = details.finding, html.link(sighting.photo_path, "photo", id=sighting.photo_id)
    if sighting.scale:
        scale = html.lines(sighting.scale[0], *map(html.faint, sighting.scale[1:]))
    else:
        fix = html.link("Set one", "corrections", bridge=finding.bridge, photo=sighting.photo_id)
        scale = html.join(["none.", fix if context.person.may("reviewer") else None])
    html.show(state_badges(finding))
    html.facts(
        [
            ("Verdict", html.lines(finding.verdict, html.faint(details.verdict_by and f"by {details.verdict_by}"))),
            *details.facts.items(),
            ("Last seen", last_seen(finding)),
            ("This photo", html.lines(photo, html.faint(sighting.description))),
            ("Its scale", scale),
        ]
    )


def _draw_change(context: PageContext, details: Details, traced: bool) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        html.heading("First and latest")
        if details.first_and_latest:
            for column, (sighting_id, day, at) in zip(st.columns(2), details.first_and_latest, strict=True):
                column.image(context.read(pictures.close_up, sighting_id, traced, (360, 300), at), day, width="stretch")
        else:
            html.note(
                "It has been seen at one inspection. Photograph the same place again, "
                "and the two will stand side by side."
            )
    with right:
        html.heading("Width over time", "With 90% intervals.")
        widths, scaled = details.widths
        if widths:
            charts.width_over_time(widths, details.limits_mm if scaled else (), context.chosen, scaled)
        else:
            html.note("No width could be read.")
