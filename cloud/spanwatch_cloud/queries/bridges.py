"""Read bridges, worst first."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from spanwatch_cloud.findings import ranking
from spanwatch_cloud.store.bridge_ids import bridge_named
from spanwatch_cloud.store.tables import BridgeRow, FrameRow
from spanwatch_cloud.store.tables.frames import IS_ANALYSED
from spanwatch_shared.console import one_line
from spanwatch_shared.names import fold
from spanwatch_shared.pictures.scale import HAIRLINE_MM


@dataclass(frozen=True)
class PhotoCounts:
    photos_inspected: int = 0
    photos_pending: int = 0
    photos_unusable: int = 0
    photos_unverified: int = 0
    photos_too_coarse: int = 0
    photos_partly_inspected: int = 0


def matching(words: str = "", groups: Iterable[str] = ()) -> list[ColumnElement[bool]]:
    """Conditions: every word in its id or name, and its rank in one of the groups."""
    conditions: list[ColumnElement[bool]] = [
        BridgeRow.search.contains(word, autoescape=True) for word in fold(one_line(words)).split()[:8]
    ]
    ranks = [BridgeRow.rank.between(*ranking.ranks_of(group)) for group in groups]
    return conditions + ([or_(*ranks)] if ranks else [])


def bridge_by_id(session: Session, bridge_id: str) -> BridgeRow | None:
    return bridge_named(session, bridge_id)


def ranked_bridges(
    session: Session, *conditions: ColumnElement[bool], offset: int = 0, limit: int | None = None
) -> list[BridgeRow]:
    query = select(BridgeRow).where(*conditions).order_by(BridgeRow.rank, BridgeRow.id)
    return list(session.scalars(query.offset(offset).limit(limit)))


def bridges_after(session: Session, after: str, limit: int) -> list[BridgeRow]:
    return list(session.scalars(select(BridgeRow).where(BridgeRow.id > after).order_by(BridgeRow.id).limit(limit)))


def photo_counts(
    session: Session, by: InstrumentedAttribute[Any], *conditions: ColumnElement[bool]
) -> dict[str, PhotoCounts]:
    counted, usable = func.count(), FrameRow.unusable.is_(None)
    query = select(
        by,
        counted.filter(ranking.IS_INSPECTION),
        counted.filter(~IS_ANALYSED),
        func.count(FrameRow.unusable),
        counted.filter(FrameRow.unverified > 0),
        counted.filter(usable, FrameRow.mm_per_px > HAIRLINE_MM),
        counted.filter(func.length(FrameRow.skipped) > 0),
    )
    rows = session.execute(query.where(~FrameRow.withdrawn, *conditions).group_by(by))
    return {row[0]: PhotoCounts(*row[1:]) for row in rows}


def describe_bridge(bridge: BridgeRow) -> dict[str, object]:
    own = ("id", "name", "latitude", "longitude", "findings", "growing", "to_review", "widest_mm", "inspected_on")
    ranked = {"group": ranking.group_of(bridge), "reason": ranking.reason(bridge)}
    return {field: getattr(bridge, field) for field in own} | ranked
