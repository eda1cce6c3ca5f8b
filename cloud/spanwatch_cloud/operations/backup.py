"""Back up and restore a running installation.

A backup is a ZIP of the data folder's files and an SQLite copy of one snapshot of the database, whichever kind
that is. So it also moves an installation from SQLite to PostgreSQL, or back.
"""

import os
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
from sqlalchemy import delete, func, select, text
from sqlalchemy.orm import Session

from spanwatch_cloud.broker import access
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, insert, new_epoch, site, sqlite_url
from spanwatch_cloud.store.registry import register_shipped
from spanwatch_cloud.store.tables import BridgeRow, DeviceRow, FrameRow, GrantRow, Row, TokenRow, WorkerRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import make_private_folder, write_private

_FILES = ("settings.toml", "tls/ca.crt", "tls/ca.key")  # the other certificates and the broker's files are made anew
_DATABASE = "spanwatch.sqlite"
_OF_THE_MOMENT = (WorkerRow.__tablename__, TokenRow.__tablename__)
_ROWS_AT_ONCE = 200


@dataclass(frozen=True)
class Restored:
    frames: int
    undo: Path | None
    unconfirmed_devices: list[str]
    """Enrolled in the backup and unknown to the database that it replaced, so a later revocation is not known."""


def back_up(folder: DataFolder, store: Store, target: Path) -> int:
    """Returns the number of frames in it."""
    if target.resolve().is_relative_to(folder.path.resolve()) and target.suffix.lower() != ".zip":
        raise SpanwatchError(f"{target}: a backup inside the data folder must end in .zip")
    if not target.parent.is_dir():
        raise SpanwatchError(f"{target.parent}: no such folder")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".spanwatch-") as scratch:
        database, archive = Path(scratch, _DATABASE), Path(scratch, "backup.zip")
        with closing(Store(sqlite_url(database))) as copy:
            copy.migrate()
            with store.reading() as source, copy.writing() as session:
                frames = _replace_rows(source, session)
        archive.touch(0o600)
        with archive.open("r+b") as file:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as zipped:
                zipped.write(database, _DATABASE)
                for name in _FILES:
                    if (folder.path / name).exists():
                        zipped.write(folder.path / name, name)
            file.flush()
            os.fsync(file.fileno())
        archive.replace(target)
    return frames


def restore(folder: DataFolder, store: Store, archive: Path) -> Restored:
    """Replace the database's content in one transaction. Frames that it held are backed up first.

    Who may connect stays as it is now: a device revoked since the backup stays revoked, and one added since
    keeps working. Settings are restored where the folder has not been set up, and the certificate authority
    where no device depends on the folder's own.
    """
    with _unpacked(archive, folder) as (unpacked, copy):
        with store.reading() as session:
            has_frames = session.scalar(select(FrameRow.id).limit(1)) is not None
        if undo := folder.path / f"before-restore-{now():%Y%m%d-%H%M%S-%f}.zip" if has_frames else None:
            back_up(folder, store, undo)
        with copy.reading() as source, store.writing(alone=True) as session:
            devices = _rows(session, DeviceRow)
            another_site = not devices and site(session).id != site(source).id
            grants = _rows(session, GrantRow)
            bridges = _rows(session, BridgeRow)
            group, version = site(session).worker_group, site(session).access_version
            session.expunge_all()
            frames = _replace_rows(source, session)
            _keep_devices(session, devices, grants, bridges)
            restored = site(session)
            restored.epoch, restored.worker_group, restored.access_version = new_epoch(), group, version + 1
            register_shipped(session)
            enrolled = set(session.scalars(select(DeviceRow.name).where(DeviceRow.revoked_at.is_(None))))
        _restore_files(unpacked, folder, replace_authority=another_site)
    access.wait_until_applied(folder, store)
    return Restored(frames, undo, sorted(enrolled - {device["name"] for device in devices}))


@contextmanager
def _unpacked(archive: Path, folder: DataFolder) -> Iterator[tuple[DataFolder, Store]]:
    with tempfile.TemporaryDirectory(dir=folder.path, prefix=".restore-") as scratch:
        try:
            with zipfile.ZipFile(archive) as zipped:
                if zipped.getinfo(_DATABASE).file_size > shutil.disk_usage(scratch).free:
                    raise SpanwatchError(f"{archive}: there is no room to unpack it in {folder.path}")
                zipped.extractall(scratch, [_DATABASE, *(name for name in _FILES if name in zipped.namelist())])
        except (zipfile.BadZipFile, KeyError, zlib.error, EOFError) as error:
            raise SpanwatchError(f"{archive}: not a whole spanwatch backup; nothing was changed") from error
        unpacked = DataFolder(Path(scratch))
        unpacked.settings()
        with closing(Store(sqlite_url(unpacked.database_file))) as copy:
            copy.migrate()
            yield unpacked, copy


def _replace_rows(source: Session, target: Session) -> int:
    tables = [table for table in Row.metadata.sorted_tables if table.name not in _OF_THE_MOMENT]
    target.execute(delete(TokenRow))  # someone who is signed in now may not exist in the backup
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        for rows in source.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)).mappings().partitions():
            target.execute(table.insert(), [dict(row) for row in rows])
    if target.get_bind().dialect.name == "postgresql":
        target.execute(text("SELECT setval('frames_id_seq', (SELECT coalesce(max(id), 0) + 1 FROM frames), false)"))
    return target.scalars(select(func.count(FrameRow.id))).one()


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
            session.execute(insert(session, BridgeRow).values(bridge).on_conflict_do_nothing())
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
