"""Users, API tokens and the log, which only an admin may read."""

from datetime import datetime
from typing import NamedTuple, Protocol

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import ActRow, ApiTokenRow, UserRow


class Reader(Protocol):
    def require(self, role: str) -> None: ...


class User(NamedTuple):
    name: str
    role: str
    signed_in_at: datetime | None
    has_password: bool


def list_users(session: Session, by: Reader) -> list[User]:
    by.require("admin")
    rows = session.scalars(select(UserRow).order_by(UserRow.key))
    return [User(row.name, row.role, row.signed_in_at, bool(row.password_hash)) for row in rows]


def list_api_tokens(session: Session, by: Reader) -> list[tuple[str, datetime]]:
    by.require("admin")
    return [(row.name, row.added_at) for row in session.scalars(select(ApiTokenRow).order_by(ApiTokenRow.name))]


def latest_acts(
    session: Session, by: Reader, offset: int = 0, limit: int | None = None
) -> list[tuple[datetime, str, str]]:
    """List when, by whom and what was changed, latest first."""
    by.require("admin")
    rows = session.scalars(select(ActRow).order_by(ActRow.id.desc()).offset(offset).limit(limit))
    return [(row.at, row.by, row.what) for row in rows]
