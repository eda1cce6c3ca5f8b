"""People, and how they sign in."""

from datetime import datetime

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column

from spanwatch_cloud.store.tables.base import Row


class UserRow(Row):
    __tablename__ = "users"
    name: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    """The name, folded."""
    role: Mapped[str]
    password_hash: Mapped[str | None]
    signed_in_at: Mapped[datetime | None]


class TokenRow(Row):
    """A one-time link, or a sign-in. Only the secret's hash is kept."""

    __tablename__ = "tokens"
    sha256: Mapped[bytes] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey("users.name"))
    kind: Mapped[str]
    expires_at: Mapped[datetime]


class FailureRow(Row):
    """Recent tries at a password, for one name or from one address."""

    __tablename__ = "failures"
    key: Mapped[bytes] = mapped_column(primary_key=True)
    tries: Mapped[int]
    until: Mapped[datetime]


class ApiTokenRow(Row):
    __tablename__ = "api_tokens"
    name: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[bytes] = mapped_column(unique=True)
    added_at: Mapped[datetime]


class ActRow(Row):
    """Who changed what, and when. Verdicts keep their own record."""

    __tablename__ = "acts"
    id: Mapped[int] = mapped_column(primary_key=True)
    by: Mapped[str]
    at: Mapped[datetime]
    what: Mapped[str]
