"""A record of revocations beside the database, so that a restore cannot lift one even if the database is lost."""

import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.tables import ActRow, ApiTokenRow, DeviceRow, UserRow, now
from spanwatch_shared.private_files import make_private_folder, write_private

Kind = Literal["device", "user", "password", "token"]


class Revocation(msgspec.Struct, frozen=True):
    kind: Kind
    name: str
    at: datetime


def note_revocation(folder: DataFolder, kind: Kind, name: str) -> None:
    """Write down that a device, user, password or API token is revoked."""
    path = make_private_folder(_folder(folder)) / f"{secrets.token_hex(8)}.json"
    write_private(path, msgspec.json.encode(Revocation(kind, name, now())))


def revoke_again(session: Session, folder: DataFolder) -> None:
    """Repeat, on restored data, the revocations that came after the last change in its log."""
    logged_until = session.scalar(select(func.max(ActRow.at)))
    for path in _folder(folder).glob("*.json"):
        with suppress(msgspec.DecodeError):  # a damaged one must not stop the restore, or the others
            revocation = msgspec.json.decode(path.read_bytes(), type=Revocation)
            if not logged_until or revocation.at > logged_until:
                _repeat(session, revocation)


def _repeat(session: Session, revocation: Revocation) -> None:
    name = revocation.name
    enrolled = (DeviceRow.name == name, DeviceRow.revoked_at.is_(None))
    match revocation.kind:
        case "device":
            session.execute(update(DeviceRow).where(*enrolled).values(revoked_at=revocation.at))
        case "user":
            session.execute(delete(UserRow).where(UserRow.name == name))
        case "password":
            session.execute(update(UserRow).where(UserRow.name == name).values(password_hash=None))
        case "token":
            session.execute(delete(ApiTokenRow).where(ApiTokenRow.name == name))


def _folder(folder: DataFolder) -> Path:
    return folder.path / "revocations"
