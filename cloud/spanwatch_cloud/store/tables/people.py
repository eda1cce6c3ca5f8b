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
    role: Mapped[str]
    signed_in_at: Mapped[datetime | None]


class TokenRow(Row):
    """A one-time link, or the sign-in that it was exchanged for. Only the secret's hash is kept."""

    __tablename__ = "tokens"
    sha256: Mapped[bytes] = mapped_column(primary_key=True)
    user: Mapped[str] = mapped_column(ForeignKey("users.name"))
    kind: Mapped[str]
    expires_at: Mapped[datetime]


class ActRow(Row):
    """Who changed what, and when. Verdicts keep their own record."""

    __tablename__ = "acts"
    id: Mapped[int] = mapped_column(primary_key=True)
    by: Mapped[str]
    at: Mapped[datetime]
    what: Mapped[str]
