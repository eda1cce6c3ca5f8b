"""What waits for a verdict, most useful first, and what the audit tiles say of misses."""

from collections.abc import Collection
from dataclasses import dataclass
from math import sqrt

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import BridgeRow, EvidenceRow, FindingRow, FrameDataRow, FrameRow, SightingRow
from spanwatch_cloud.store.tables.frames import IS_ANALYSED

FEWEST_AUDITS = 20
"""Before a miss rate is shown."""
_RECENT_FRAMES, _RECENT_AUDITS = 300, 2000
_Z = 1.645
_AUDIT_EVERY = 6


@dataclass(frozen=True)
class Misses:
    audited: int
    cracked: int
    share: tuple[float, float, float] | None
    """Of the cracked tiles, those that the model does not flag: low, best and high at 90%."""


def backlog(session: Session, bridge: str | None = None) -> int:
    query = select(func.sum(BridgeRow.to_review))
    return int(session.scalar(query.where(BridgeRow.to_review > 0 if bridge is None else BridgeRow.id == bridge)) or 0)


def to_review(
    session: Session,
    bridge: str | None,
    limit: int,
    offset: int = 0,
    skipped: Collection[str] = (),
    *,
    standing: str | None = None,
    state: int | None = None,
    most_score: float = 1,
) -> list[FindingRow]:
    """With a `standing`, those that have it, worst first. State 0 stands for "not rated"."""
    conditions: list[ColumnElement[bool]] = [FindingRow.id.not_in(skipped), FindingRow.score <= most_score]
    conditions += [FindingRow.standing == standing if standing else FindingRow.review_order.is_not(None)]
    conditions += [FindingRow.bridge == bridge] if bridge is not None else []
    conditions += [FindingRow.state == state if state else FindingRow.state.is_(None)] if state is not None else []
    query = (
        select(FindingRow)
        .where(*conditions)
        .order_by(FindingRow.rank if standing else FindingRow.review_order, FindingRow.id)
    )
    return list(session.scalars(query.offset(offset).limit(limit)))


def audit_is_due(done: int) -> bool:
    """After so many verdicts in a sitting."""
    return done % _AUDIT_EVERY == _AUDIT_EVERY - 1


def next_audit(
    session: Session, bridge: str | None, skipped: Collection[int] = ()
) -> tuple[FrameRow, EvidenceRow] | None:
    """Of the latest frame that has one. The tile was drawn at random, whatever its score."""
    query = select(FrameRow, EvidenceRow).join(EvidenceRow).join(FrameDataRow).where(IS_ANALYSED, ~FrameRow.withdrawn)
    query = query.where(EvidenceRow.audited == "waiting", EvidenceRow.frame_id.not_in(skipped))
    query = query.where(FrameRow.bridge == bridge) if bridge is not None else query
    found = session.execute(query.order_by(EvidenceRow.frame_id.desc()).limit(1)).first()
    return (found[0], found[1]) if found else None


def misses(session: Session, model_id: str | None = None) -> Misses:
    """The audited share, times the tiles that they were drawn from, against the tiles that were found."""
    judged = select(EvidenceRow.audited).where(EvidenceRow.audited.in_(("crack", "not-crack")))
    its_own = [FrameRow.model_id == model_id] if model_id else []
    judged = judged.join(FrameRow).where(*its_own)
    kinds = session.scalars(judged.order_by(EvidenceRow.frame_id.desc()).limit(_RECENT_AUDITS)).all()
    recent = select(FrameRow).where(IS_ANALYSED, ~FrameRow.withdrawn, FrameRow.unusable.is_(None), *its_own)
    frames = session.scalars(recent.order_by(FrameRow.id.desc()).limit(_RECENT_FRAMES)).all() if kinds else []
    ids = [frame.id for frame in frames]
    sightings = select(SightingRow.frame_id, SightingRow.tiles, FindingRow.standing).join(FindingRow)
    flagged = {
        (frame_id, tile): standing != "rejected"
        for frame_id, tiles, standing in session.execute(sightings.where(SightingRow.frame_id.in_(ids)))
        for tile in tiles
    }
    if not (found := sum(flagged.values())):
        return Misses(len(kinds), kinds.count("crack"), None)
    # No audit is drawn from the suspects that the verifier cleared, so those count by their scores.
    held = select(EvidenceRow.frame_id, EvidenceRow.tile, EvidenceRow.score).where(~EvidenceRow.audit)
    held = held.where(EvidenceRow.frame_id.in_(ids))
    cleared = [score for frame_id, tile, score in session.execute(held) if (frame_id, tile) not in flagged]
    passed_over = sum(frame.skipped.count(0) or len(frame.grid) for frame in frames) - len(flagged) - len(cleared)
    missed = (share * passed_over + sum(cleared) for share in wilson(kinds.count("crack"), len(kinds)))
    low, best, high = (each / (each + found) for each in missed)
    return Misses(len(kinds), kinds.count("crack"), (low, best, high))


def wilson(hits: int, tries: int) -> tuple[float, float, float]:
    """A share: low, best and high at 90%."""
    centre, half = hits + _Z**2 / 2, _Z * sqrt(hits * (tries - hits) / tries + _Z**2 / 4)
    return max(0, (centre - half) / (tries + _Z**2)), hits / tries, (centre + half) / (tries + _Z**2)
