"""Read findings, and the pixels behind them."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from spanwatch_cloud.store.tables import EvidenceRow, FindingRow, FrameRow, SightingRow


def worst_findings(
    session: Session, bridge: str | None = None, offset: int = 0, limit: int | None = None
) -> Iterable[FindingRow]:
    """By bridge, then largest first."""
    query = select(FindingRow).options(selectinload(FindingRow.sightings).joinedload(SightingRow.frame))
    if bridge is not None:
        query = query.where(FindingRow.bridge == bridge)
    query = query.order_by(FindingRow.bridge, FindingRow.tiles.desc(), FindingRow.score.desc(), FindingRow.id)
    return session.scalars(query.offset(offset).limit(limit).execution_options(yield_per=500))


def finding_by_id(session: Session, finding_id: str) -> FindingRow | None:
    return session.get(FindingRow, finding_id) if finding_id.isalnum() else None


def evidence_of(session: Session, frame: FrameRow, tiles: Iterable[int] | None = None) -> list[EvidenceRow]:
    """Surest first."""
    query = select(EvidenceRow).where(EvidenceRow.frame_id == frame.id)
    if tiles is not None:
        query = query.where(EvidenceRow.tile.in_(tiles))
    return list(session.scalars(query.order_by(EvidenceRow.score.desc(), EvidenceRow.tile)))
