"""One crack: its pictures, its figures and its history."""

import streamlit as st

from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.history import SCALE_SOURCES, History
from spanwatch_cloud.queries.bridges import bridge_by_id
from spanwatch_cloud.reports import pictures, series
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import finding_by_id, photo_path, suggested_merges, why_gone
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, SightingRow
from spanwatch_dashboard.parts import charts, html
from spanwatch_dashboard.parts.context import PageContext, sentence
from spanwatch_dashboard.parts.findings import last_seen, state_badges
from spanwatch_dashboard.screens import finding_acts
from spanwatch_dashboard.web import downloads
from spanwatch_shared.pictures.scale import too_coarse

_LISTED = 200


def draw(context: PageContext) -> None:
    with context.reading() as session:
        finding = finding_by_id(session, context.query.get("id", ""))
        if not finding or not (bridge := bridge_by_id(session, finding.bridge)):
            cause = why_gone(session, context.query.get("id", "")) or "check the address"
            html.notice(html.join(["There is no such finding.", sentence(cause), html.link("Go to Today", "")]))
            return
        history = History(session, finding.id)
        html.title(
            f"Finding {finding.number}", html.link(bridge.name, "bridge", id=bridge.id), wording.place_of(finding)
        )
        left, right = st.columns([3, 2], gap="large")
        with left:
            sighting, traced = _draw_picture(session, finding, history)
        with right:
            _draw_figures(context, finding, bridge, history, sighting)
            if context.person.may("reviewer"):
                finding_acts.draw_verdicts(context, history)
            st.image(
                pictures.place_in_frame(sighting.frame, [sighting.tiles]), "Its place in the photo", width="stretch"
            )
        if others := suggested_merges(session, finding.id):
            finding_acts.draw_suggestions(context, session, finding, others)
        _draw_change(context, session, finding, history, traced)
        html.heading("History")
        _draw_verdicts(context, history)
        if context.person.may("reviewer"):
            finding_acts.draw_more(context, finding, history, sighting)


def _draw_picture(session: Session, finding: FindingRow, history: History) -> tuple[SightingRow, bool]:
    by_id = {each.id: each for each in history.sightings[::-1]}
    ids = list(dict.fromkeys([finding.shown, *list(by_id)[:_LISTED]]))
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = finding.shown
        if ids[1:]:
            chosen = st.selectbox(
                "Photo",
                ids,
                format_func=lambda each: finding_acts.name_of(history, by_id[each]),
                label_visibility="collapsed",
            )
        shown = st.segmented_control(
            "Part", ("Close", "Whole"), default="Close", required=True, label_visibility="collapsed"
        )
        traced = st.toggle("Trace", True)
    sighting = by_id[chosen]
    if shown == "Whole":
        st.image(pictures.whole(session, sighting, traced, 1460), width="stretch")
    else:
        st.image(pictures.close_up(session, sighting, traced, (760, 560)))
    download = html.tag(
        "a", "Download the whole at full resolution", href=downloads.picture_address(sighting.id, traced), download=""
    )
    html.note(
        "Pixel for pixel, where it is widest." * (shown != "Whole"), "Soft, darker parts were not kept.", download
    )
    return sighting, traced


def _draw_figures(
    context: PageContext, finding: FindingRow, bridge: BridgeRow, history: History, sighting: SightingRow
) -> None:
    frame, chosen = sighting.frame, context.chosen
    photo_width = wording.photo_width(finding)
    scale = None
    if known := history.scale_of(sighting):
        per_px = f"{wording.in_units(known.mm_per_px, chosen):.3g} {chosen.units}/px ± {known.error:.0%}"
        scale = html.lines(per_px, html.faint(SCALE_SOURCES[known.source]), html.faint(too_coarse(known.mm_per_px)))
    fix = (
        html.link("Set one", "corrections", bridge=bridge.id, photo=frame.id)
        if context.person.may("reviewer")
        else None
    )
    html.show(state_badges(finding))
    html.facts(
        [
            (
                "Verdict",
                html.lines(
                    wording.STANDINGS[finding.standing], html.faint(finding.verdict_by and f"by {finding.verdict_by}")
                ),
            ),
            ("Greatest width", wording.width_of(finding, chosen)),
            (
                "In the photos",
                wording.interval(photo_width, chosen) if wording.counted_gauge_mm(finding) and photo_width else None,
            ),
            (
                "Suggested",
                f"state {finding.suggested_state}"
                if finding.suggested_state and finding.state and (finding.rated_state or finding.gauge_mm)
                else None,
            ),
            ("Rated", f"state {finding.rated_state}" if finding.rated_state and not finding.state else None),
            ("Length", wording.extent(finding.length_mm, chosen)),
            ("Material", finding.material or "not known"),
            ("First seen", finding.first_seen[:10]),
            ("Last seen", last_seen(finding, bridge)),
            (
                "This photo",
                html.lines(
                    html.link(photo_path(history.session, frame), "photo", id=frame.id),
                    html.faint(series.describe_sighting(history, sighting, chosen)),
                ),
            ),
            ("Its scale", scale or html.join(["none.", fix])),
        ]
    )


def _draw_change(context: PageContext, session: Session, finding: FindingRow, history: History, traced: bool) -> None:
    left, right = st.columns([3, 2], gap="large")
    with left:
        html.heading("First and latest")
        if pair := series.first_and_latest(history):
            for column, (sighting, at) in zip(st.columns(2), pair, strict=True):
                column.image(
                    pictures.close_up(session, sighting, traced, (360, 300), at),
                    sighting.frame.inspection[:10],
                    width="stretch",
                )
        else:
            html.note(
                "It has been seen at one inspection. Photograph the same place again, "
                "and the two will stand side by side."
            )
    with right:
        html.heading("Width over time", "With 90% intervals.")
        widths, scaled = series.widths_over_time(history)
        if widths:
            limits = getattr(context.chosen.limits, finding.material) if finding.material and scaled else ()
            charts.width_over_time(widths, limits, context.chosen, scaled)
        else:
            html.note("No width could be read.")


def _draw_verdicts(context: PageContext, history: History) -> None:
    if not history.record.entries:
        html.note("No person has said anything of it yet.")
        return
    rows = (
        (wording.local(v.at, context.chosen), v.by, wording.verdict_of(v, context.chosen))
        for v in history.record.entries[::-1][:_LISTED]
    )
    html.table(("When", "Who", "What"), rows)
