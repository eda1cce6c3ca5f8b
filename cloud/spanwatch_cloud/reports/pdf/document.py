"""The report, from its first page to its signature."""

from typing import BinaryIO

from sqlalchemy.orm import Session

from spanwatch_cloud.queries.inspections import unreadable_files
from spanwatch_cloud.reports.pdf import cards, gaps, method, summary
from spanwatch_cloud.reports.pdf.entries import reported_findings
from spanwatch_cloud.reports.pdf.pages import print_pages
from spanwatch_cloud.reports.pdf.scope import find_scope
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import BridgeRow


def write_report(session: Session, bridge: BridgeRow, inspection: str | None, out: BinaryIO) -> None:
    """Write the PDF of a named inspection, of all of one day's, or with None of the latest day's. Stores nothing."""
    chosen, scope = preferences(session), find_scope(session, bridge, inspection)
    if not scope:
        story = [*summary.title(bridge, None), *summary.never_inspected()]
        story += gaps.unreadable(unreadable_files(session, bridge.id))
        print_pages(story, bridge, "Never inspected", chosen, out)
        return
    entries = reported_findings(session, bridge, scope, chosen.limits)
    story = [
        *summary.title(bridge, scope),
        *summary.summary(session, bridge, scope, entries, chosen),
        *cards.findings(session, entries.seen, chosen),
        *gaps.absent(entries.absent, chosen),
        *gaps.closed(entries.closed),
        *gaps.coverage(scope),
        *method.method(scope, chosen),
        *method.signature(scope),
    ]
    print_pages(story, bridge, f"Inspection of {scope.title}", chosen, out)
