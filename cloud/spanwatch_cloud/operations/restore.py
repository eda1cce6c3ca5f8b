"""Put a backup in place of what an installation holds, while it runs."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from sqlalchemy import delete, exists, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.broker import access
from spanwatch_cloud.operations.backup import DATABASE, FILES, back_up, replace_rows
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, StoreDamagedError, insert, new_epoch, open_store, site, sqlite_url
from spanwatch_cloud.store.registry import register_shipped
from spanwatch_cloud.store.tables import (
    ApiTokenRow,
    BridgeRow,
    DeviceRow,
    FrameRow,
    GrantRow,
    LossRow,
    Row,
    UserRow,
    now,
)
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import make_private_folder, write_private

_LOGINS: tuple[type[Row], ...] = (UserRow, ApiTokenRow)
_INVENTORY = ("id", "name", "latitude", "longitude", "length_m", "spans", "facts", "search")


@dataclass(frozen=True)
class Restored:
    frames: int
    undo: Path | None
    """What it replaced: a backup, or the damaged database itself."""
    new_settings: bool
    unconfirmed_devices: list[str]
    """Enrolled in the backup and unknown to the database that it replaced, so a later revocation is not known."""


def restore(folder: DataFolder, archive: Path) -> Restored:
    """Replace the database's content in one transaction.

    Who may connect stays as it is now: a device revoked since the backup stays revoked, and one added since
    keeps working. Settings are restored where the folder has not been set up, and the certificate authority
    where no device depends on the folder's own.
    """
    make_private_folder(folder.path)
    with _unpacked(archive, folder) as (unpacked, copy):
        undo, settings = _save_current(folder), folder.settings()
        with closing(open_store(folder)) as store:
            with copy.reading() as source, store.writing(alone=True) as session:
                devices, grants, bridges = (_rows(session, kind) for kind in (DeviceRow, GrantRow, BridgeRow))
                losses = _rows(session, LossRow) + _frames_since(source, session)
                own_site = site(session).id
                another_site = not devices and own_site != site(source).id
                group, version = site(session).worker_group, site(session).access_version
                logins = {kind: _rows(session, kind) for kind in _LOGINS}
                session.expunge_all()
                frames = replace_rows(source, session)
                _keep_devices(session, devices, grants, bridges)
                _keep_losses(session, losses)
                if site(source).id == own_site:
                    _keep_logins(session, logins)
                restored = site(session)
                restored.epoch, restored.worker_group, restored.access_version = new_epoch(), group, version + 1
                register_shipped(session)
                enrolled = set(session.scalars(select(DeviceRow.name).where(DeviceRow.revoked_at.is_(None))))
            _restore_files(unpacked, folder, replace_authority=another_site)
            access.wait_until_applied(folder, store)
    return Restored(frames, undo, folder.settings() != settings, sorted(enrolled - {each["name"] for each in devices}))


def _save_current(folder: DataFolder) -> Path | None:
    stamp = f"{now():%Y%m%d-%H%M%S-%f}"
    try:
        with closing(open_store(folder)) as store:
            with store.reading() as session:
                if not session.scalar(select(exists(BridgeRow) | exists(UserRow))):
                    return None
            back_up(folder, store, undo := folder.path / f"before-restore-{stamp}.zip")
            return undo
    except StoreDamagedError as error:
        if access.broker_is_running(folder):
            raise SpanwatchError(f"{folder.database_file} is damaged: stop `spanwatch serve`, then restore") from error
    aside = make_private_folder(folder.path / f"damaged-{stamp}")
    for file in folder.path.glob(f"{folder.database_file.name}*"):
        file.rename(aside / file.name)
    return aside


def _frames_since(backup: Session, current: Session) -> list[dict[str, Any]]:
    """Devices' frames that the backup is too old for count as given up, until they are sent again."""
    query = select(FrameRow.sha256, FrameRow.device, FrameRow.name).where(FrameRow.device.is_not(None))
    if latest := backup.scalar(select(func.max(FrameRow.received_at))):
        query = query.where(FrameRow.received_at > latest)
    return [{**row, "cause": "restored-over", "reported_at": now()} for row in current.execute(query).mappings()]


def _keep_logins(session: Session, logins: dict[type[Row], list[dict[str, Any]]]) -> None:
    """A user who was removed since the backup must not come back, nor an old password or a revoked token."""
    for kind, rows in logins.items():
        session.execute(delete(kind))
        session.add_all(kind(**row) for row in rows)


def _keep_losses(session: Session, losses: list[dict[str, Any]]) -> None:
    if losses:
        session.connection().execute(insert(session, LossRow).on_conflict_do_nothing(), losses)
    whole = (FrameRow.complete, FrameRow.unverified == 0, FrameRow.sha256 == LossRow.sha256)
    stored = exists().where(GrantRow.device == LossRow.device, FrameRow.bridge == GrantRow.bridge, *whole)
    session.execute(delete(LossRow).where(stored.correlate(LossRow)))


@contextmanager
def _unpacked(archive: Path, folder: DataFolder) -> Iterator[tuple[DataFolder, Store]]:
    with tempfile.TemporaryDirectory(dir=folder.path, prefix=".restore-") as scratch:
        try:
            with zipfile.ZipFile(archive) as zipped:
                if zipped.getinfo(DATABASE).file_size > shutil.disk_usage(scratch).free:
                    raise SpanwatchError(f"{archive}: there is no room to unpack it in {folder.path}")
                zipped.extractall(scratch, [DATABASE, *(name for name in FILES if name in zipped.namelist())])
        except (zipfile.BadZipFile, KeyError, zlib.error, EOFError) as error:
            raise SpanwatchError(f"{archive}: not a whole spanwatch backup; nothing was changed") from error
        unpacked = DataFolder(Path(scratch))
        unpacked.settings()
        with closing(Store(sqlite_url(unpacked.database_file))) as copy:
            copy.migrate()
            yield unpacked, copy


def _rows(session: Session, kind: type[Row]) -> list[dict[str, Any]]:
    return [dict(row) for row in session.execute(select(kind.__table__)).mappings()]


def _keep_devices(
    session: Session, devices: list[dict[str, Any]], grants: list[dict[str, Any]], bridges: list[dict[str, Any]]
) -> None:
    for device in devices:
        login = {column: device[column] for column in ("password_hash", "added_at", "revoked_at")}
        session.execute(
            insert(session, DeviceRow).values(device).on_conflict_do_update(index_elements=["name"], set_=login)
        )
        session.execute(delete(GrantRow).where(GrantRow.device == device["name"]))
    granted = {grant["bridge"] for grant in grants}
    for bridge in bridges:
        if bridge["id"] in granted:
            listed = {column: bridge[column] for column in _INVENTORY}  # its findings are not in the backup
            session.execute(insert(session, BridgeRow).values(listed).on_conflict_do_nothing())
    session.add_all(GrantRow(**grant) for grant in grants)


def _restore_files(unpacked: DataFolder, folder: DataFolder, replace_authority: bool) -> None:
    if not folder.settings().host and unpacked.settings_file.exists():
        # The data went into this folder's database, not the one that the backup came from.
        saved, current = unpacked.settings(), folder.settings()
        if saved.host or not folder.settings_file.exists():
            folder.save(replace(saved, database_url=current.database_url))
    if (unpacked.tls / "ca.crt").exists() and (replace_authority or not (folder.tls / "ca.crt").exists()):
        for name in ("ca.key", "ca.crt"):
            write_private(make_private_folder(folder.tls) / name, (unpacked.tls / name).read_bytes())
