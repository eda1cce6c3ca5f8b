"""Sightings, what ties them together, what people said of them, and the findings that follow."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column, relationship

from spanwatch_cloud.store.tables.base import Placed, Row
from spanwatch_cloud.store.tables.frames import FrameRow
from spanwatch_shared.signatures.tiles import Box


class SurfaceRow(Row):
    """By which a frame is recognised. One with no sighting gets it only once it is needed."""

    __tablename__ = "surfaces"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), primary_key=True)
    points: Mapped[bytes]


class SightingRow(Row):
    __tablename__ = "sightings"
    id: Mapped[str] = mapped_column(primary_key=True)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    finding_id: Mapped[str | None] = mapped_column(ForeignKey("findings.id"), index=True)
    """None while its frame is withdrawn."""
    first_number: Mapped[int | None]
    """Of its first finding, which it takes again if it is split off or brought back."""
    pin: Mapped[str | None]
    """Set by a merge or a split. Sightings with the same pin are one finding, and those with different pins never."""
    tiles: Mapped[list[int]]
    x: Mapped[int]
    y: Mapped[int]
    width: Mapped[int]
    height: Mapped[int]
    score: Mapped[float]
    verified: Mapped[bool]
    method: Mapped[int]
    trace: Mapped[bytes] = mapped_column(deferred=True)
    measures: Mapped[dict[str, Any]]
    """In pixels, so that a new scale changes nothing here. Empty if it could not be traced."""
    missed_in: Mapped[int | None] = mapped_column(ForeignKey("frames.id"), index=True)
    """The latest frame that inspected its place afterwards, and found no crack there."""
    frame: Mapped[FrameRow] = relationship(foreign_keys=[frame_id], lazy="joined", innerjoin=True)

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height)


class HeirRow(Row):
    """Where the id of a sighting that was replaced or withdrawn leads."""

    __tablename__ = "heirs"
    id: Mapped[str] = mapped_column(primary_key=True)
    heir: Mapped[str | None] = mapped_column(index=True)
    """None if a new model sees no crack there."""
    number: Mapped[int | None]
    """Which its finding takes again, if another model brings it back."""


class MatchRow(Row):
    """Two sightings that are, or may be, one crack."""

    __tablename__ = "matches"
    one: Mapped[str] = mapped_column(ForeignKey("sightings.id"), primary_key=True)
    other: Mapped[str] = mapped_column(ForeignKey("sightings.id"), primary_key=True, index=True)
    sure: Mapped[bool]
    common_px: Mapped[float]
    transform: Mapped[list[Any]]
    """3 × 3, from the pixels of the one's frame to the other's."""


class FindingRow(Row, Placed):
    """All but its number follows from its sightings and verdicts, and is worked out again when they change."""

    __tablename__ = "findings"
    __table_args__ = (
        Index(None, "bridge", "rank", "id"),
        Index(None, "review_order", "id"),
        Index(None, "bridge", "review_order", "id"),
        Index(None, "growing", "news_at", "rank", "id"),
        Index(None, "standing", "rank", "id"),
    )
    id: Mapped[str] = mapped_column(primary_key=True)
    """That of its first sighting. The id of any other leads here too."""
    bridge: Mapped[str] = mapped_column(ForeignKey("bridges.id"))
    number: Mapped[int]
    """Counted for each bridge, and never given twice."""
    shown: Mapped[str]
    """The sighting that stands for it."""
    sighting_count: Mapped[int]
    score: Mapped[float]
    tiles: Mapped[int]
    verified: Mapped[bool]
    scaled: Mapped[bool] = mapped_column(default=False)
    width_mm: Mapped[float | None]
    width_low_mm: Mapped[float | None]
    width_high_mm: Mapped[float | None]
    length_mm: Mapped[float | None]
    suggested_state: Mapped[int | None]
    state_low: Mapped[int | None]
    state_high: Mapped[int | None]
    rated_state: Mapped[int | None]
    gauge_mm: Mapped[float | None]
    state: Mapped[int | None]
    """The one that counts."""
    growing: Mapped[str | None]
    """In "width", "length" or "width and length"."""
    wider: Mapped[bool]
    first_seen: Mapped[str]
    last_seen: Mapped[str]
    missed: Mapped[str | None]
    """These three name inspections."""
    standing: Mapped[str]
    verdict_by: Mapped[str | None]
    verdict_at: Mapped[datetime | None]
    rank: Mapped[float]
    """Lower is worse. It is above 0 for those that are rejected or repaired."""
    review_order: Mapped[float | None]
    """Lower is sooner. None if it waits for no review."""
    news_at: Mapped[datetime | None]
    """When it was found, or was found to grow or to be back."""
    sightings: Mapped[list[SightingRow]] = relationship(viewonly=True, order_by=SightingRow.id)


class VerdictRow(Row):
    """What a person said of some tiles. No row is ever removed, and none changes but to follow its sighting."""

    __tablename__ = "verdicts"
    __table_args__ = (Index(None, "model_id", "id"),)
    id: Mapped[int] = mapped_column(primary_key=True)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    tiles: Mapped[list[int]]
    sighting_id: Mapped[str | None] = mapped_column(index=True)
    on_tile: Mapped[bool] = mapped_column(default=False)
    """Said of a tile that the model passed over. Only if it is a crack does it have a sighting."""
    model_id: Mapped[str | None]
    """Whose work was judged."""
    kind: Mapped[str]
    value: Mapped[float | None]
    text: Mapped[str | None]
    as_of: Mapped[str | None]
    """The last inspection that it takes in."""
    was_growing: Mapped[bool] = mapped_column(default=False)
    settles: Mapped[list[int]] = mapped_column(default=list)
    """The earlier verdicts that it replaces or undoes."""
    by: Mapped[str]
    at: Mapped[datetime]
