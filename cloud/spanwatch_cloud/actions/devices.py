"""Enrol and revoke devices."""

from collections.abc import Sequence

import msgspec
import tomli_w
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.actions.revocations import note_revocation
from spanwatch_cloud.broker import access
from spanwatch_cloud.broker.certificates import trusted_authority
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import site
from spanwatch_cloud.store.tables import DeviceRow, GrantRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.protocol.passwords import new_password
from spanwatch_shared.protocol.topics import DEVICE_NAME
from spanwatch_shared.typed_numbers import Range

DAILY_MB = Range(0.5, 1e6)
"""A large photo's first message may never fit into a smaller budget."""


def add_device(
    session: Session, by: Person, folder: DataFolder, name: str, bridges: Sequence[str], daily_mb: float | None = None
) -> DeviceFile:
    """Enrol a device, or a revoked one again, with a new password. Only the password's hash is stored."""
    by.require("admin")
    if not DEVICE_NAME.fullmatch(name):
        raise SpanwatchError(f"{name!r} cannot be a device's name: use up to 64 of A-Z, a-z, 0-9, '.', '_' and '-'")
    if not bridges:
        raise SpanwatchError("a device needs a bridge")
    ids = tuple(dict.fromkeys(find_bridge(session, bridge).id for bridge in bridges))
    if (device := session.get(DeviceRow, name)) and not device.revoked_at:
        raise SpanwatchError(f"there is a device {name} already; for a new file, revoke it first")
    device, password = device or DeviceRow(name=name), new_password()
    device.password_hash, device.added_at, device.revoked_at = access.hash_password(password), now(), None
    held = {grant.bridge: grant for grant in device.grants}
    device.grants = [held.get(bridge) or GrantRow(bridge=bridge) for bridge in ids]
    session.add(device)
    access.changed(session)
    record(session, by, f"added device {name} for {', '.join(ids)}")
    settings = folder.settings()
    return DeviceFile(
        device=name,
        password=password,
        bridges=ids,
        site=site(session).id,
        host=settings.device_address[0],
        port=settings.device_address[1],
        tls=settings.tls,
        ca_certificate=trusted_authority(folder, settings) if settings.tls else None,
        daily_mb=daily_mb,
    )


def revoke_device(session: Session, by: Person, folder: DataFolder, name: str) -> None:
    """Cut a device off. Its frames and findings stay."""
    by.require("admin")
    if not DEVICE_NAME.fullmatch(name) or not (device := session.get(DeviceRow, name)):
        raise SpanwatchError(f"there is no device {name!r}; see `spanwatch device list`")
    device.revoked_at = device.revoked_at or now()
    record(session, by, f"revoked device {name}")
    note_revocation(folder, "device", name)
    access.changed(session)


def still_works(session: Session, file: DeviceFile) -> bool:
    """Tell whether a device file's password is the one that its device is enrolled with."""
    device = session.get(DeviceRow, file.device)
    return bool(device and not device.revoked_at and access.password_matches(file.password, device.password_hash))


def device_file_text(file: DeviceFile) -> bytes:
    body = tomli_w.dumps(msgspec.to_builtins(file), multiline_strings=True)
    return f"# For spanwatch-edge. It holds this device's password: keep it private.\n{body}".encode()
