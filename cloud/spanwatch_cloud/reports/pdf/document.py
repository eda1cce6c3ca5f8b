"""The report, from its first page to its signature."""

from typing import BinaryIO

from sqlalchemy.orm import Session

from spanwatch_cloud.reports.pdf import cards, gaps, method, summary
from spanwatch_cloud.reports.pdf.entries import entries_of
from spanwatch_cloud.reports.pdf.pages import print_pages
from spanwatch_cloud.reports.pdf.visit import find_visit
from spanwatch_cloud.store.inspections import unreadable_files
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import BridgeRow


def write_report(session: Session, bridge: BridgeRow, inspection: str | None, out: BinaryIO) -> None:
    """`inspection` is the name of one, or a day for all of that day's. None is the latest day. Nothing is stored."""
    chosen, visit = preferences(session), find_visit(session, bridge, inspection)
    if not visit:
        unreadable = gaps.unreadable(unreadable_files(session, bridge.id))
        print_pages(
            [*summary.title(bridge, None), *summary.never_inspected(), *unreadable],
            bridge,
            "Never inspected",
            chosen,
            out,
        )
        return
    entries = entries_of(session, bridge, visit, chosen.limits)
    story = [
        *summary.title(bridge, visit),
        *summary.summary(session, bridge, visit, entries, chosen),
        *cards.findings(session, entries.seen, chosen),
        *gaps.absent(entries.absent, chosen),
        *gaps.closed(entries.closed),
        *gaps.coverage(visit),
        *method.method(visit, chosen),
        *method.signature(visit),
    ]
    print_pages(story, bridge, f"Inspection of {visit.title}", chosen, out)
