"""The tables. A change here needs the same change in the migration, which a test checks."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy import Text as TextType
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from spanwatch_shared.signatures.tiles import Box, Grid


class UtcTime(TypeDecorator[datetime]):
    """SQLite drops offsets, so times are stored in UTC without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


def now() -> datetime:
    return datetime.now(UTC)


class Row(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: TextType,
        bytes: LargeBinary,
        float: Double,
        int: BigInteger().with_variant(Integer, "sqlite"),  # which has 64 bits too, and numbers rows itself
        datetime: UtcTime,
        list[int]: JSON,
        list[Any]: JSON,
        dict[str, Any]: JSON,
    }


class SiteRow(Row):
    """The one row about the installation."""

    __tablename__ = "site"
    id: Mapped[str] = mapped_column(primary_key=True)
    epoch: Mapped[str]
    """Changed by a restore, so that devices offer again what they hold."""
    worker_group: Mapped[str]
    """Secret: Mosquitto lets anyone join a shared subscription, and drops the messages that they may not read."""
    access_version: Mapped[int]
    """Raised whenever the broker's list of passwords must be written again."""
    preferences: Mapped[dict[str, Any]] = mapped_column(default=dict)


class Located:
    latitude: Mapped[float | None]
    longitude: Mapped[float | None]

    @property
    def position(self) -> tuple[float, float] | None:
        return None if self.latitude is None or self.longitude is None else (self.latitude, self.longitude)


class Placed:
    """Where on a bridge, and in what concrete."""

    span: Mapped[str | None]
    element: Mapped[str | None]
    face: Mapped[str | None]
    material: Mapped[str | None]


class BridgeRow(Row, Located):
    __tablename__ = "bridges"
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    length_m: Mapped[float | None]


class ViewRow(Row, Placed):
    __tablename__ = "views"
    bridge: Mapped[str] = mapped_column(ForeignKey("bridges.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    """Its name, folded."""
    name: Mapped[str]
    masks: Mapped[list[Any]] = mapped_column(default=list)
    mm_per_px: Mapped[float | None]
    calibrated_px: Mapped[int | None]
    """The longer side of the pictures for which `mm_per_px` holds."""
    every_s: Mapped[float | None]
    full_every_s: Mapped[float | None]
    aim: Mapped[int] = mapped_column(default=0)
    aimed_at: Mapped[datetime | None]


class GrantRow(Row):
    __tablename__ = "grants"
    device: Mapped[str] = mapped_column(ForeignKey("devices.name"), primary_key=True)
    bridge: Mapped[str] = mapped_column(ForeignKey("bridges.id"), primary_key=True)


class DeviceRow(Row):
    __tablename__ = "devices"
    name: Mapped[str] = mapped_column(primary_key=True)
    password_hash: Mapped[str]
    added_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]
    last_heard_at: Mapped[datetime | None]
    version: Mapped[str | None]
    recipe: Mapped[str | None]
    backlog: Mapped[int | None]
    trimmed: Mapped[int] = mapped_column(default=0)
    bytes_received: Mapped[int] = mapped_column(default=0)
    views: Mapped[list[Any]] = mapped_column(default=list)
    """The `ViewReport`s of its last heartbeat."""
    grants: Mapped[list[GrantRow]] = relationship(cascade="all, delete-orphan", order_by=GrantRow.bridge)


class LossRow(Row):
    """What a device gave up. It is removed if the photo is stored whole after all."""

    __tablename__ = "losses"
    sha256: Mapped[bytes] = mapped_column(primary_key=True)
    device: Mapped[str] = mapped_column(ForeignKey("devices.name"), primary_key=True, index=True)
    name: Mapped[str]
    cause: Mapped[str]
    reported_at: Mapped[datetime]


class WorkerRow(Row):
    __tablename__ = "workers"
    name: Mapped[str] = mapped_column(primary_key=True)
    password_hash: Mapped[str]
    last_heard_at: Mapped[datetime]
    connected: Mapped[bool]


class ModelRow(Row):
    __tablename__ = "models"
    id: Mapped[str] = mapped_column(primary_key=True)
    recipe: Mapped[str]
    shipped: Mapped[bool]
    added_at: Mapped[datetime]
    chosen_at: Mapped[datetime | None]
    crack_hash: Mapped[bytes] = mapped_column(deferred=True)
    screen: Mapped[bytes] = mapped_column(deferred=True)
    verifier: Mapped[bytes] = mapped_column(deferred=True)
    card: Mapped[bytes] = mapped_column(deferred=True)


class FrameDataRow(Row):
    """A frame's bulk, apart so that lists of frames stay quick. Retention removes it."""

    __tablename__ = "frame_data"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), primary_key=True)
    signatures: Mapped[bytes]
    overview: Mapped[bytes]
    screened: Mapped[bytes]
    """One little-endian float32 a tile."""


class FrameRow(Row, Located, Placed):
    __tablename__ = "frames"
    __table_args__ = (
        UniqueConstraint("bridge", "sha256"),
        UniqueConstraint("sha256", "offered_as"),
        Index(None, "device", "complete"),
    )
    id: Mapped[int] = mapped_column(primary_key=True)
    bridge: Mapped[str | None] = mapped_column(ForeignKey("bridges.id"))
    unassigned: Mapped[str | None]
    """Why it has no bridge."""
    offered_as: Mapped[str]
    """The bridge in the key by which its device knows it."""
    sha256: Mapped[bytes]
    device: Mapped[str | None] = mapped_column(ForeignKey("devices.name"))
    """None if it was imported."""
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"))
    name: Mapped[str]
    width: Mapped[int]
    height: Mapped[int]
    unusable: Mapped[str | None]
    skipped: Mapped[bytes]
    """A `Skip` for each tile, or nothing if all were inspected."""
    masks: Mapped[list[Any]]
    view: Mapped[str | None]
    fixed: Mapped[bool]
    camera: Mapped[str | None]
    focal_px: Mapped[float | None]
    mm_per_px: Mapped[float | None]
    scale_source: Mapped[str | None]
    scale_error: Mapped[float | None]
    captured_at: Mapped[datetime | None]
    """By the camera, if it said so and could be right."""
    read_at: Mapped[datetime]
    """When the device or the import took it in."""
    taken_at: Mapped[datetime]
    """The best that is known: one of those two, or the camera's time with no zone."""
    time_doubtful: Mapped[bool]
    received_at: Mapped[datetime]
    unchanged_at: Mapped[datetime | None]
    complete: Mapped[bool]
    wanted: Mapped[list[int]]
    """Suspects, most suspect first; then audits; then what people asked for."""
    audits: Mapped[list[int]]
    gone: Mapped[list[int]]
    unverified: Mapped[int]
    """Suspects whose pixels are gone."""
    data: Mapped[FrameDataRow | None] = relationship(cascade="all, delete-orphan")
    model: Mapped[ModelRow] = relationship()

    @property
    def grid(self) -> Grid:
        return Grid(self.width, self.height)


class EvidenceRow(Row):
    __tablename__ = "evidence"
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), primary_key=True)
    tile: Mapped[int] = mapped_column(primary_key=True)
    audit: Mapped[bool]
    score: Mapped[float]
    """The tile's final score. One without evidence keeps the screen's."""
    signature: Mapped[bytes]
    """A copy, which outlives the frame's bulk."""
    jpeg: Mapped[bytes]


class FindingRow(Row):
    __tablename__ = "findings"
    id: Mapped[str] = mapped_column(primary_key=True)
    bridge: Mapped[str] = mapped_column(ForeignKey("bridges.id"), index=True)
    score: Mapped[float]
    tiles: Mapped[int]
    verified: Mapped[bool]
    sightings: Mapped[list["SightingRow"]] = relationship(cascade="all, delete-orphan", order_by="SightingRow.id")


class SightingRow(Row):
    __tablename__ = "sightings"
    id: Mapped[str] = mapped_column(primary_key=True)
    frame_id: Mapped[int] = mapped_column(ForeignKey("frames.id"), index=True)
    finding_id: Mapped[str] = mapped_column(ForeignKey("findings.id"), index=True)
    tiles: Mapped[list[int]]
    x: Mapped[int]
    y: Mapped[int]
    width: Mapped[int]
    height: Mapped[int]
    score: Mapped[float]
    verified: Mapped[bool]
    frame: Mapped[FrameRow] = relationship()

    @property
    def box(self) -> Box:
        return Box(self.x, self.y, self.width, self.height)


class AttemptRow(Row):
    """Written before a worker handles a message and removed with its commit, so what remains is a crash."""

    __tablename__ = "attempts"
    device: Mapped[str] = mapped_column(ForeignKey("devices.name"), primary_key=True)
    bridge: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[bytes] = mapped_column(primary_key=True)
    digest: Mapped[bytes] = mapped_column(primary_key=True)
    """Of the message's content, so that a harmless question about the frame does not clear the count."""
    crashes: Mapped[int]
    kind: Mapped[str]
    error: Mapped[str | None]
    payload: Mapped[bytes | None]
    """Kept once it is quarantined."""


class UserRow(Row):
    __tablename__ = "users"
    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    signed_in_at: Mapped[datetime | None]


class TokenRow(Row):
    """A one-time link, or the sign-in that it was exchanged for. Only the secret's hash is kept."""

    __tablename__ = "tokens"
    sha256: Mapped[bytes] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey("users.name"))
    kind: Mapped[str]
    expires_at: Mapped[datetime]
