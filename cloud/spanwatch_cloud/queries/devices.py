"""Read devices, and what they gave up."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from spanwatch_cloud.findings.alerts import silent_devices
from spanwatch_cloud.queries.today import MOST_COUNTED, counted
from spanwatch_cloud.store.tables import DeviceRow, FrameRow, LossRow, SightingRow
from spanwatch_cloud.store.views import CameraSummary, cameras_of


class Delivered(NamedTuple):
    photos: int
    findings: int
    latest: list[tuple[int, str, datetime]]
    """Each photo's id, name and time of arrival."""


@dataclass(frozen=True)
class DeviceSummary:
    name: str
    bridges: list[str]
    revoked: bool
    last_heard_at: datetime | None
    version: str | None
    backlog: int | None
    bytes_received: int
    photo_bytes: int
    trimmed: int
    given_up: dict[str, int]
    """By cause."""
    cameras: list[CameraSummary]


def list_devices(session: Session, offset: int = 0, limit: int | None = None) -> list[DeviceSummary]:
    given_up: dict[str, dict[str, int]] = defaultdict(dict)
    losses = select(LossRow.device, LossRow.cause, func.count()).group_by(LossRow.device, LossRow.cause)
    for device, cause, number in session.execute(losses):
        given_up[device][cause] = number
    devices = select(DeviceRow).options(selectinload(DeviceRow.grants)).order_by(DeviceRow.name)
    return [
        DeviceSummary(
            row.name,
            [grant.bridge for grant in row.grants],
            row.revoked_at is not None,
            row.last_heard_at,
            row.version,
            row.backlog,
            row.bytes_received,
            row.photo_bytes,
            row.trimmed,
            given_up[row.name],
            cameras_of(session, [row]),
        )
        for row in session.scalars(devices.offset(offset).limit(limit))
    ]


def delivered(session: Session, device: str, most: int) -> Delivered:
    """Read what a device has delivered. Counting stops at `MOST_COUNTED`."""
    own = select(FrameRow.id, FrameRow.name, FrameRow.received_at).filter_by(device=device).order_by(FrameRow.id.desc())
    recent = own.with_only_columns(FrameRow.id).limit(MOST_COUNTED)
    findings = select(func.count(SightingRow.finding_id.distinct())).where(SightingRow.frame_id.in_(recent))
    latest = [(row.id, row.name, row.received_at) for row in session.execute(own.limit(most))]
    return Delivered(counted(session, recent), session.scalars(findings).one(), latest)


def latest_losses(session: Session, limit: int | None = None) -> list[tuple[str, str | None, str, datetime, str]]:
    """List what devices gave up, latest first: the device, the photo, the cause, the time and the photo's hash."""
    rows = session.scalars(select(LossRow).order_by(LossRow.reported_at.desc()).limit(limit))
    return [(row.device, row.name or None, row.cause, row.reported_at, row.sha256.hex()) for row in rows]


def silent_names(session: Session) -> set[str]:
    return {row.name for row in silent_devices(session)}


def enrolled_names(session: Session) -> list[str]:
    return list(session.scalars(select(DeviceRow.name).where(DeviceRow.revoked_at.is_(None)).order_by(DeviceRow.name)))
