"""One bridge's findings."""

import streamlit as st

from spanwatch_cloud.reports import pictures
from spanwatch_cloud.store.bridges import ranked_bridges, unusable_photos
from spanwatch_cloud.store.findings import evidence_of, worst_findings
from spanwatch_cloud.store.tables import EvidenceRow, FindingRow
from spanwatch_dashboard.parts import Visit, chance, finding_facts, heading, note, pager, table, title
from spanwatch_dashboard.views.bridges import photo_counts
from spanwatch_shared.console import count

_PER_PAGE = 10


def draw(visit: Visit) -> None:
    visit.link("bridges", "← All bridges")
    with visit.reading() as session:
        wanted = st.query_params.get("id", "")
        if not (found := ranked_bridges(session, only=wanted) if wanted.isprintable() else []):
            st.info("There is no such bridge.")
            return
        (bridge,) = found
        title(bridge.name)
        note(f"{bridge.id} · {photo_counts(bridge)}" + f" · {count(bridge.findings, 'finding')}" * bridge.inspected)
        if not bridge.inspected:
            st.info("Not inspected yet. Send photos from a device, or on the server run `spanwatch import`.")
        elif not bridge.findings:
            st.success("No crack was found in the photos that were inspected.")
        if bridge.photos_unusable:
            with st.expander(f"{count(bridge.photos_unusable, 'photo')} could not be inspected"):
                table(("Photo", "Why"), ((row.name, row.unusable) for row in unusable_photos(session, bridge.id, 200)))
        page = pager(bridge.findings, _PER_PAGE)
        for finding in list(worst_findings(session, bridge.id, page.start, _PER_PAGE)):
            with st.container(border=True):
                _draw_finding(
                    visit, finding, evidence_of(session, finding.sightings[0].frame, finding.sightings[0].tiles)
                )


def _draw_finding(visit: Visit, finding: FindingRow, evidence: list[EvidenceRow]) -> None:
    sighting = finding.sightings[0]
    close, place, facts = st.columns([256, 330, 420], gap="medium")
    if evidence:
        close.image(pictures.close_up(sighting, evidence[0]), "Its surest tile", width="stretch")
    else:
        close.info("The device no longer had these pixels.")
    place.image(pictures.place_in_frame(sighting), "Its place in the photo", width="stretch")
    with facts:
        heading(f"Finding {finding.id}", f"{chance(finding.score)} likely a crack")
        if not finding.verified:
            st.badge("Unverified: pixels are missing", color="yellow")
        table((), finding_facts(finding))
        visit.link("finding", "See it whole →", finding.id)
