"""Who may connect to the broker. The database is the truth; the process that runs the broker follows it."""

import base64
import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass

from filelock import FileLock, Timeout
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, site
from spanwatch_cloud.store.tables import DeviceRow, SiteRow, WorkerRow
from spanwatch_shared.private_files import make_private_folder, write_private

WORKER_PREFIX = "_worker-"  # no device's name can start so

_ROUNDS = 101  # Mosquitto's own. The passwords are 256 random bits, so stretching them would add nothing.


@dataclass(frozen=True)
class Access:
    version: int
    password_hashes: dict[str, str]

    @property
    def workers(self) -> list[str]:
        return [name for name in self.password_hashes if is_worker(name)]


def is_worker(name: str) -> bool:
    return name.startswith(WORKER_PREFIX)


def hash_password(password: str, salt: bytes | None = None) -> str:
    """Hash a password with PBKDF2-SHA512, written as in Mosquitto's password file."""
    salt = salt or secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, _ROUNDS)
    return f"$7${_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def password_matches(password: str, password_hash: str) -> bool:
    return hmac.compare_digest(hash_password(password, base64.b64decode(password_hash.split("$")[3])), password_hash)


def read_access(session: Session) -> Access:
    devices = select(DeviceRow.name, DeviceRow.password_hash).where(DeviceRow.revoked_at.is_(None))
    logins = session.execute(devices.union_all(select(WorkerRow.name, WorkerRow.password_hash)))
    return Access(site(session).access_version, {name: password_hash for name, password_hash in logins})  # noqa: C416


def changed(session: Session) -> None:
    session.execute(update(SiteRow).values(access_version=SiteRow.access_version + 1))


def broker_lock(folder: DataFolder) -> FileLock:
    """Give the lock that the process which runs this folder's broker holds."""
    return FileLock(make_private_folder(folder.broker) / "lock", mode=0o600)


def broker_is_running(folder: DataFolder) -> bool:
    try:
        with broker_lock(folder).acquire(blocking=False):
            return False
    except Timeout:
        return True


def mark_applied(folder: DataFolder, access: Access) -> None:
    write_private(folder.broker / "applied", b"%d" % access.version)


def wait_until_applied(folder: DataFolder, store: Store, timeout_s: float = 5) -> None:
    """Wait until the broker has the latest logins, so that a new one works and a revoked one is cut off."""
    with store.reading() as session:
        version = site(session).access_version
    applied, deadline = folder.broker / "applied", time.monotonic() + timeout_s
    while broker_is_running(folder) and time.monotonic() < deadline:
        if applied.exists() and int(applied.read_bytes()) >= version:
            return
        time.sleep(0.05)
