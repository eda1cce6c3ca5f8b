"""Findings as they stood at an inspection. A stored finding says how its crack is now, which may be years later."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.condition import Limits
from spanwatch_cloud.findings.history import History, length_px, widest, width_mm
from spanwatch_cloud.findings.standing import JUDGEMENTS, last_repair, not_undone, standing_of
from spanwatch_cloud.findings.summary import set_state
from spanwatch_cloud.ingest.placing import PLACE_FIELDS
from spanwatch_cloud.reports import wording
from spanwatch_cloud.reports.pdf.visit import Visit
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, FrameRow, SightingRow, VerdictRow


@dataclass(frozen=True)
class Entry:
    finding: FindingRow
    """As it was then. It is in no session."""
    history: History
    verdicts: list[VerdictRow]
    presence: str
    """Seen, not seen or not inspected."""
    shown: SightingRow
    """From this inspection if it was seen."""
    measured: SightingRow | None
    """What its width is from. An earlier one, where this inspection has no scale or saw little of the crack."""
    is_new: bool
    repaired_later: VerdictRow | None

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
class Entries:
    seen: list[Entry]
    """The worst first, then those that changed."""
    absent: list[Entry]
    closed: list[Entry]
    """Rejected ones that this inspection showed, and those that had been repaired."""


class _HistoryUntil(History):
    def __init__(self, session: Session, finding_id: str, until: str) -> None:
        super().__init__(session, finding_id)
        self.goes_on = self.sightings[-1].frame.inspection > until
        self.sightings = [each for each in self.sightings if each.frame.inspection <= until]
        self.visits = {name: each for name, each in self.visits.items() if name <= until}


def entries_of(session: Session, bridge: BridgeRow, visit: Visit, limits: Limits) -> Entries:
    query = select(FindingRow).where(FindingRow.bridge == bridge.id, FindingRow.first_seen <= visit.names[-1])
    entries = [_entry(session, stored, visit, limits) for stored in session.scalars(query).all()]
    entries.sort(key=lambda each: (not each.serious, not each.change, each.finding.rank, each.finding.number))
    sorted_out = Entries([], [], [])
    for entry in entries:
        standing, seen = entry.finding.standing, entry.presence == "seen"
        if standing == "repaired" or (standing == "rejected" and seen):
            sorted_out.closed.append(entry)
        elif standing != "rejected":
            (sorted_out.seen if seen else sorted_out.absent).append(entry)
    return sorted_out


def _entry(session: Session, stored: FindingRow, visit: Visit, limits: Limits) -> Entry:
    history = _HistoryUntil(session, stored.id, visit.names[-1])
    verdicts, repaired_later = _verdicts_then(history.verdicts, visit.names[-1])
    current = history.current(repaired := last_repair(verdicts))
    measured = widest(current)
    finding = FindingRow(id=stored.id, number=stored.number, growing=stored.growing, wider=stored.wider)
    if history.goes_on or repaired_later:
        change = history.change(repaired)
        finding.growing, finding.wider = change.growing, change.wider
    for field in PLACE_FIELDS:
        said = (getattr(each.frame, field) for each in reversed(history.sightings))
        setattr(finding, field, next(filter(None, said), getattr(stored, field)))
    finding.first_seen, finding.last_seen = stored.first_seen, history.sightings[-1].frame.inspection
    finding.score, finding.tiles = max(each.score for each in current), max(len(each.tiles) for each in current)
    finding.scaled, finding.length_mm = any(each.frame.mm_per_px for each in current), history.length_mm(current)
    width = width_mm(measured) if measured else None
    finding.width_low_mm, finding.width_mm, finding.width_high_mm = width or (None, None, None)

    had_grown = stored.standing == "reopened" and (bool(finding.growing) or not history.goes_on)
    standing = standing_of(verdicts, finding.last_seen, lambda _: had_grown)
    finding.standing, finding.gauge_mm = standing.name, standing.gauge.value if standing.gauge else None
    finding.rated_state = int(standing.rating.value) if standing.rating and standing.rating.value else None
    if standing.verdict:
        finding.verdict_by, finding.verdict_at = standing.verdict.by, standing.verdict.at
    set_state(finding, limits)

    own = [each for each in history.sightings if visit.includes(each.frame)]
    missing = (session.get_one(FrameRow, each.missed_in) for each in history.sightings if each.missed_in)
    presence = "seen" if own else "not seen" if any(map(visit.includes, missing)) else "not inspected"
    is_new = bool(visit.earlier) and finding.first_seen in visit.names
    return Entry(finding, history, verdicts, presence, best_of(own or current), measured, is_new, repaired_later)


def best_of(sightings: list[SightingRow]) -> SightingRow:
    return widest(sightings) or max(sightings, key=lambda each: (each.verified, length_px(each), each.score))


def _verdicts_then(verdicts: list[VerdictRow], until: str) -> tuple[list[VerdictRow], VerdictRow | None]:
    """Those that hold for the crack as it was, and its first repair since.

    Whether it is a crack at all does not depend on when that was said. A rating, a reading or a note does.
    """
    made = not_undone(verdicts)
    repair = next((each for each in made if each.kind == "repaired" and (each.as_of or "") > until), None)

    def holds(verdict: VerdictRow) -> bool:
        if verdict.kind in JUDGEMENTS:
            return not repair or verdict.id < repair.id
        return (verdict.as_of or "") <= until

    return list(filter(holds, made)), repair
