"""One bridge: its findings, its inspections and its facts."""

import streamlit as st

from spanwatch_cloud.findings import wording
from spanwatch_cloud.queries import inspections
from spanwatch_cloud.queries.bridges import bridge_by_id
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import findings_at, places_of
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_cloud.store.views import list_views
from spanwatch_dashboard.parts import charts, html, inputs
from spanwatch_dashboard.parts.context import PageContext
from spanwatch_dashboard.parts.findings import bridge_badge, finding_table, photos_in
from spanwatch_dashboard.web import downloads
from spanwatch_shared.console import count

_FINDINGS, _CHARTED, _INSPECTIONS, _PHOTOS = 15, 10, 2000, 100


def draw(context: PageContext) -> None:
    with context.reading() as session:
        if not (bridge := bridge_by_id(session, context.query.get("id", ""))):
            html.notice(html.join(["There is no such bridge.", html.link("See all bridges", "")]))
            return
        names = inspections.inspection_names(session, bridge.id, _INSPECTIONS)
        html.title(bridge.name, bridge.id, f"last inspected {bridge.inspected_on}" if bridge.inspected_on else None)
        _draw_links(context, bridge, bool(names))
        if not names:
            html.notice("Not inspected yet. Upload a flight, or add a device for this bridge.")
            _draw_unreadable(session, bridge, None)
        elif not bridge.numbered:
            html.notice(
                "No crack was found in what was inspected."
                if bridge.inspected_on
                else "No photo could show a hairline crack."
            )
        else:
            _draw_findings(context, session, bridge)
        left, right = st.columns([3, 2], gap="large")
        with left:
            if names:
                _draw_inspection(session, bridge, names)
        with right if names else left:
            if bridge.numbered and names:
                html.heading("Condition states over time", "The cracks that each inspection saw.")
                charts.states_over_time(inspections.states_seen(session, bridge.id, names[:_CHARTED]))
            _draw_facts(context, session, bridge)


def _draw_links(context: PageContext, bridge: BridgeRow, inspected: bool) -> None:
    pages = {
        f"Review {bridge.to_review:,}" * bool(bridge.to_review): "review",
        "Upload a flight": "upload",
        "Correct photos": "corrections",
    }
    links = [
        html.link(label, page, bridge=bridge.id)
        for label, page in pages.items()
        if label and context.person.may("reviewer")
    ]
    report = html.button_link("Latest report", downloads.address("pdf", bridge.id)) if inspected else None
    html.show(html.join([bridge_badge(bridge), *links, report], " \u2003 "))


def _draw_findings(context: PageContext, session: Session, bridge: BridgeRow) -> None:
    html.heading("Findings by span and element")
    places = places_of(session, bridge.id)
    rows = (
        (
            html.link(
                each.span or "not given", "bridge", id=bridge.id, span=each.span or "", element=each.element or ""
            ),
            each.element or html.faint("not given"),
            *(number or "" for number in (*each.states[::-1], each.not_rated, each.growing)),
        )
        for each in places
    )
    html.table(("Span", "Element", "State 4", "State 3", "State 2", "State 1", "Not rated", "Growing"), rows)
    query = context.query
    place = (query.get("span") or None, query.get("element") or None) if "span" in query else None
    with st.container(horizontal=True, vertical_alignment="center"):
        only = (
            html.join(
                [
                    f"Only {', '.join(filter(None, place)) or 'those with no place'}.",
                    html.link("Show all", "bridge", id=bridge.id),
                ]
            )
            if place
            else None
        )
        html.heading("Worst first", only)
        closed = st.toggle("Rejected and repaired")
    key = f"findings-{hash((bridge.id, place, closed))}"
    findings = findings_at(session, bridge.id, place, closed, _FINDINGS * inputs.page_of(key), _FINDINGS + 1)
    if findings:
        finding_table(findings[:_FINDINGS], bridge, context.chosen)
    else:
        html.note("None.")
    inputs.pager(key, len(findings), _FINDINGS)
    html.show(
        html.faint("Its findings:"),
        *(html.button_link(kind, downloads.address(kind.lower(), bridge.id)) for kind in ("CSV", "GeoJSON", "JSON")),
    )


def _draw_inspection(session: Session, bridge: BridgeRow, names: list[str]) -> None:
    html.heading("Inspections")
    choose, report = st.columns([3, 2], vertical_alignment="bottom")
    name = choose.selectbox(f"{count(len(names), 'inspection')}, latest first", names, format_func=wording.inspection)
    with report:
        html.show(html.button_link("Report (PDF)", downloads.address("pdf", bridge.id, name)))
    covered = inspections.coverage(session, bridge.id, name)
    html.show(
        f"{photos_in(inspections.counts_of(session, bridge.id, [name])[name])}.",
        html.link("See its photos", "photo", bridge=bridge.id, inspection=name),
    )
    rows = (
        (each.span or html.faint("not given"), each.element, each.face, each.photos, each.inspected) for each in covered
    )
    html.table(("Span", "Element", "Face", "Photos", "Inspected"), rows)
    if missing := inspections.spans_not_inspected(session, bridge, covered):
        html.notice(f"Not inspected: span {', '.join(missing[:60])}{'…' * bool(missing[60:])}.", "warn")
    _draw_unreadable(session, bridge, [name])
    if faults := inspections.shortcomings(session, bridge.id, name, _PHOTOS):
        with st.expander(f"{count(len(faults), 'photo')}{' or more' * (len(faults) == _PHOTOS)} not inspected in full"):
            html.table((), ((html.link(frame.name, "photo", id=frame.id), why) for frame, why in faults))


def _draw_unreadable(session: Session, bridge: BridgeRow, names: list[str] | None) -> None:
    if files := inspections.unreadable_files(session, bridge.id, names):
        html.notice(f"Not inspected: {count(len(files), 'file')} that could not be read.", "warn")
        html.table((), ((file.path, file.cause) for file in files[:_PHOTOS]))


def _draw_facts(context: PageContext, session: Session, bridge: BridgeRow) -> None:
    html.heading("Inventory")
    length = bridge.length_m and (
        f"{bridge.length_m / 0.3048:,.0f} ft" if context.chosen.units == "in" else f"{bridge.length_m:,.0f} m"
    )
    position = bridge.position and "{:.5f}, {:.5f}".format(*bridge.position)
    views = html.join(
        (html.link(each.name, "view", bridge=bridge.id, name=each.name) for each in list_views(session, bridge.id)),
        ", ",
    )
    html.facts(
        [
            ("Position", position or "not known"),
            ("Spans", bridge.spans),
            ("Length", length),
            *bridge.facts.items(),
            ("Views", views),
        ]
    )
