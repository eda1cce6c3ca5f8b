"""What needs attention across all bridges. Each query reads a few rows of an index, however much is stored."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.alerts import silent_devices
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import AlertRow, BridgeRow, DeviceRow, FindingRow, FrameRow, now
from spanwatch_cloud.store.tables.alerts import IS_OPEN

NEWS_DAYS = 7
MOST_COUNTED = 1000
"""Counting stops here."""
_SHOWN = 6


@dataclass(frozen=True)
class Today:
    news: list[tuple[FindingRow, BridgeRow]]
    new: int
    growing: int
    open_alerts: int
    to_review: int
    silent: list[DeviceRow]
    overdue: int
    unassigned: int


def is_overdue(session: Session) -> ColumnElement[bool]:
    chosen = preferences(session)
    return BridgeRow.inspected_on.is_(None) | (
        BridgeRow.inspected_on < chosen.day(now() - timedelta(chosen.overdue_after_days))
    )


def counted(session: Session, query: Select[Any]) -> int:
    return session.scalars(select(func.count()).select_from(query.limit(MOST_COUNTED).subquery())).one()


def news(session: Session, limit: int, offset: int = 0) -> list[tuple[FindingRow, BridgeRow]]:
    """Those that grow, and then the new ones. Of the latest of each, the worst come first."""
    rows: list[tuple[FindingRow, BridgeRow]] = []
    for conditions in ((_IS_GROWING,), _is_new()):
        latest = select(FindingRow.id, FindingRow.rank).where(*conditions).order_by(FindingRow.news_at.desc())
        ranked = (among := latest.limit(MOST_COUNTED).subquery()).select().order_by(among.c.rank, among.c.id)
        ids = session.scalars(ranked.limit(offset + limit)).all()
        query = select(FindingRow, BridgeRow).join(BridgeRow).where(FindingRow.id.in_(ids))
        rows += [
            (finding, bridge) for finding, bridge in session.execute(query.order_by(FindingRow.rank, FindingRow.id))
        ]
    return rows[offset : offset + limit]


def read_today(session: Session) -> Today:
    return Today(
        news(session, _SHOWN),
        counted(session, select(FindingRow.news_at).where(*_is_new())),
        counted(session, select(FindingRow.news_at).where(_IS_GROWING)),
        counted(session, select(AlertRow.raised_at).where(IS_OPEN)),
        counted(session, select(FindingRow.review_order).where(FindingRow.review_order.is_not(None))),
        silent_devices(session, MOST_COUNTED),
        counted(session, select(BridgeRow.inspected_on).where(is_overdue(session))),
        counted(session, select(FrameRow.bridge).where(FrameRow.bridge.is_(None))),
    )


_IS_GROWING = FindingRow.growing.in_(("width", "length", "width and length")) & FindingRow.news_at.is_not(None)


def _is_new() -> tuple[ColumnElement[bool], ...]:
    return FindingRow.growing.is_(None), FindingRow.news_at > now() - timedelta(NEWS_DAYS)
