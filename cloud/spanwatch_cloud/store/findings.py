"""Read findings, and the pixels behind them."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session, aliased, selectinload

from spanwatch_cloud.store.inspections import span_order
from spanwatch_cloud.store.tables import EvidenceRow, FindingRow, FrameRow, HeirRow, MatchRow, SightingRow
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import SpanwatchError


class Place(NamedTuple):
    """How many findings stand in one span's element."""

    span: str | None
    element: str | None
    growing: int
    states: tuple[int, ...]
    not_rated: int


def worst_findings(
    session: Session,
    *conditions: ColumnElement[bool],
    bridge: str | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> Iterable[FindingRow]:
    """By bridge, then worst first, with their sightings."""
    query = select(FindingRow).options(selectinload(FindingRow.sightings)).where(*conditions)
    if bridge is not None:
        query = query.where(FindingRow.bridge == bridge)
    query = query.order_by(FindingRow.bridge, FindingRow.rank, FindingRow.id)
    return session.scalars(query.offset(offset).limit(limit).execution_options(yield_per=500))


def findings_after(session: Session, bridge: str | None, after: str, limit: int) -> list[FindingRow]:
    """By id, so that pages of them stay apart while findings change."""
    query = select(FindingRow).options(selectinload(FindingRow.sightings)).where(FindingRow.id > after)
    query = query if bridge is None else query.where(FindingRow.bridge == bridge)
    return list(session.scalars(query.order_by(FindingRow.id).limit(limit)))


def findings_at(
    session: Session, bridge: str, place: tuple[str | None, str | None] | None, closed: bool, offset: int, limit: int
) -> list[FindingRow]:
    """Worst first. `place` is a span and an element."""
    query = select(FindingRow).where(
        FindingRow.bridge == bridge, (FindingRow.rank > 0) if closed else (FindingRow.rank < 0)
    )
    if place:
        span, element = (text and one_line(text) for text in place)
        query = query.where(FindingRow.span == span, FindingRow.element == element)
    return list(session.scalars(query.order_by(FindingRow.rank, FindingRow.id).offset(offset).limit(limit)))


def places_of(session: Session, bridge: str) -> list[Place]:
    counted, place = func.count(), (FindingRow.span, FindingRow.element)
    states = (counted.filter(FindingRow.state == state) for state in (1, 2, 3, 4, None))
    query = select(*place, func.count(FindingRow.growing), *states).where(
        FindingRow.bridge == bridge, FindingRow.rank < 0
    )
    places = [Place(row[0], row[1], row[2], tuple(row[3:7]), row[7]) for row in session.execute(query.group_by(*place))]
    return sorted(places, key=lambda each: (span_order(each.span), each.element or ""))


def numbered(session: Session, bridge: str, number: int) -> FindingRow:
    if not (
        found := session.scalar(select(FindingRow).where(FindingRow.bridge == bridge, FindingRow.number == number))
    ):
        raise SpanwatchError(f"this bridge has no finding {number}")
    return found


def finding_by_id(session: Session, finding_id: str) -> FindingRow | None:
    """The id of a finding that was merged into another leads to that one."""
    if not (key := finding_id.strip().lower()).isalnum():
        return None
    if not ((sighting := session.get(SightingRow, key)) and sighting.finding_id) and (
        former := session.get(HeirRow, key)
    ):
        sighting = session.get(SightingRow, former.heir) if former.heir else None
    return session.get(FindingRow, sighting.finding_id) if sighting and sighting.finding_id else None


def find_finding(session: Session, finding_id: str) -> FindingRow:
    if not (finding := finding_by_id(session, finding_id)):
        cause = why_gone(session, finding_id) or "`spanwatch finding list` gives the ids"
        raise SpanwatchError(f"there is no finding {finding_id!r}; {cause}")
    return finding


def why_gone(session: Session, finding_id: str) -> str | None:
    if not (key := finding_id.strip().lower()).isalnum() or not (former := session.get(HeirRow, key)):
        return None
    if former.heir and session.get(SightingRow, former.heir):
        return None
    return "its photo was rescored before anyone had judged it, and the new model sees no crack there"


def suggested_merges(session: Session, finding_id: str) -> list[FindingRow]:
    """Findings that may be the same crack, and that no person has set apart from it."""
    own, other, found = aliased(SightingRow), aliased(SightingRow), set[str | None]()
    for near, far in ((MatchRow.one, MatchRow.other), (MatchRow.other, MatchRow.one)):
        query = select(other.finding_id).select_from(own).join(MatchRow, near == own.id).join(other, far == other.id)
        found.update(session.scalars(query.where(own.finding_id == finding_id, other.finding_id != finding_id)))
    pins = select(SightingRow.finding_id, SightingRow.pin).where(SightingRow.finding_id.in_([finding_id, *found]))
    acts = {each: pin.partition("-")[0] for each, pin in session.execute(pins.distinct()) if pin} if found else {}
    found -= {each for each, act in acts.items() if act == acts.get(finding_id)}
    return sorted((session.get_one(FindingRow, each) for each in found), key=lambda finding: finding.number)


def evidence_of(session: Session, frame: FrameRow, tiles: Iterable[int] | None = None) -> list[EvidenceRow]:
    """Surest first."""
    query = select(EvidenceRow).where(EvidenceRow.frame_id == frame.id)
    if tiles is not None:
        query = query.where(EvidenceRow.tile.in_(tiles))
    return list(session.scalars(query.order_by(EvidenceRow.score.desc(), EvidenceRow.tile)))
