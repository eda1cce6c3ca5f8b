"""What is known about each bridge, and which is worst."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import BridgeRow, FindingRow, FrameRow

RANKING_RULE = "Bridges are ranked by how many tiles their findings cover."


@dataclass(frozen=True)
class BridgeSummary:
    id: str
    name: str
    latitude: float | None
    longitude: float | None
    findings: int
    cracked_tiles: int
    photos_inspected: int
    photos_pending: int
    photos_unusable: int
    photos_unverified: int
    last_photo_at: datetime | None

    @property
    def inspected(self) -> bool:
        return self.photos_inspected > 0 or self.findings > 0


def ranked_bridges(session: Session, only: str | None = None) -> list[BridgeSummary]:
    """Worst first. Those never inspected come after those with cracks, and before those with none."""
    usable = FrameRow.unusable.is_(None)
    photo_counts = select(
        FrameRow.bridge,
        func.count().filter(FrameRow.complete, usable),
        func.count().filter(~FrameRow.complete),
        func.count(FrameRow.unusable),
        func.count().filter(FrameRow.unverified > 0),
        func.max(FrameRow.received_at),
    ).group_by(FrameRow.bridge)
    finding_counts = select(FindingRow.bridge, func.count(), func.sum(FindingRow.tiles)).group_by(FindingRow.bridge)
    bridges = select(BridgeRow)
    if only is not None:
        photo_counts = photo_counts.where(FrameRow.bridge == only)
        finding_counts = finding_counts.where(FindingRow.bridge == only)
        bridges = bridges.where(BridgeRow.id == only)
    photos = {row[0]: row[1:] for row in session.execute(photo_counts)}
    findings = {bridge: (number, int(tiles)) for bridge, number, tiles in session.execute(finding_counts)}
    summaries = [
        BridgeSummary(
            *(bridge.id, bridge.name, bridge.latitude, bridge.longitude),
            *findings.get(bridge.id, (0, 0)),
            *photos.get(bridge.id, (0, 0, 0, 0, None)),
        )
        for bridge in session.scalars(bridges)
    ]
    return sorted(summaries, key=lambda each: (-each.cracked_tiles, each.inspected, each.name.casefold(), each.id))


def unusable_photos(session: Session, bridge: str, limit: int) -> list[FrameRow]:
    """The latest first."""
    query = select(FrameRow).where(FrameRow.bridge == bridge, FrameRow.unusable.is_not(None))
    return list(session.scalars(query.order_by(FrameRow.id.desc()).limit(limit)))
