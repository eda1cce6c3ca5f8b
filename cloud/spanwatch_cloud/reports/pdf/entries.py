"""Findings as they stood at an inspection. A stored finding says how its crack is now, which may be years later."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import Limits
from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.history import History, read_history
from spanwatch_cloud.findings.summary import as_it_was
from spanwatch_cloud.reports.pdf.scope import InspectionScope
from spanwatch_cloud.store.tables import BridgeRow, EntryRow, FindingRow, FrameRow, SightingRow


@dataclass(frozen=True)
class ReportedFinding:
    finding: FindingRow
    """As it was then."""
    history: History
    presence: str
    """Seen, not seen or not inspected."""
    shown: SightingRow
    """From this inspection if it was seen."""
    measured: SightingRow | None
    """What its width is from. An earlier one, where this inspection has no scale or saw little of the crack."""
    is_new: bool
    repaired_later: EntryRow | None

    @property
    def confirmed(self) -> bool:
        return self.finding.standing == "confirmed"

    @property
    def serious(self) -> bool:
        return (self.finding.state or 0) >= 3

    @property
    def change(self) -> str | None:
        return "reopened" if self.finding.standing == "reopened" else wording.change_of(self.finding)


@dataclass(frozen=True)
class ReportedFindings:
    seen: list[ReportedFinding]
    """The worst first, then those that changed."""
    absent: list[ReportedFinding]
    closed: list[ReportedFinding]
    """Rejected ones that this inspection showed, and those that had been repaired."""


def reported_findings(session: Session, bridge: BridgeRow, scope: InspectionScope, limits: Limits) -> ReportedFindings:
    query = select(FindingRow).where(FindingRow.bridge == bridge.id, FindingRow.first_seen <= scope.names[-1])
    entries = [_entry(session, stored, scope, limits) for stored in session.scalars(query).all()]
    entries.sort(key=lambda each: (not each.serious, not each.change, each.finding.rank, each.finding.number))
    sorted_out = ReportedFindings([], [], [])
    for entry in entries:
        standing, seen = entry.finding.standing, entry.presence == "seen"
        if standing == "repaired" or (standing == "rejected" and seen):
            sorted_out.closed.append(entry)
        elif standing != "rejected":
            (sorted_out.seen if seen else sorted_out.absent).append(entry)
    return sorted_out


def _entry(session: Session, stored: FindingRow, scope: InspectionScope, limits: Limits) -> ReportedFinding:
    history = read_history(session, stored.id, scope.names[-1])
    finding, repaired_later = as_it_was(stored, history, limits), history.record.repaired_later
    own = [each for each in history.sightings if scope.includes(each.frame)]
    missing = (session.get_one(FrameRow, each.missed_in) for each in history.sightings if each.missed_in)
    presence = "seen" if own else "not seen" if any(map(scope.includes, missing)) else "not inspected"
    is_new = bool(scope.earlier) and finding.first_seen in scope.names
    shown, measured = history.best(own or history.current), history.widest(history.current)
    return ReportedFinding(finding, history, presence, shown, measured, is_new, repaired_later)
