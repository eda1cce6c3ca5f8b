"""Users, their roles, and signing in by a one-time link."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import ActRow, TokenRow, UserRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name

ROLES = ("viewer", "reviewer", "admin")
LINK_LASTS, SIGN_IN_LASTS = timedelta(days=1), timedelta(days=30)
SIGN_IN_PATH = "/sign-in"


@dataclass(frozen=True)
class Person:
    name: str
    role: str

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: str) -> None:
        if not self.may(role):
            raise SpanwatchError(f"this needs the role {role}, and {self.name} is a {self.role}")


OPERATOR = Person("operator", "admin")
"""Whoever runs a command: they can read the data folder anyway."""


def record(session: Session, by: Person, what: str) -> None:
    session.add(ActRow(by=by.name, at=now(), what=what))


def add_user(session: Session, by: Person, name: str, role: str) -> UserRow:
    by.require("admin")
    if session.get(UserRow, name := clean_name(name)):
        raise SpanwatchError(f"there is a user {name} already; `spanwatch user link` gives them a new link")
    session.add(user := UserRow(name=name, role=role))
    session.flush()
    return user


def remove_user(session: Session, by: Person, name: str) -> None:
    by.require("admin")
    user = _user(session, name)
    session.execute(delete(TokenRow).where(TokenRow.user == user.name))
    session.delete(user)


def list_users(session: Session) -> list[UserRow]:
    return list(session.scalars(select(UserRow).order_by(UserRow.name)))


def sign_in_link(session: Session, by: Person, name: str, dashboard_url: str) -> str:
    """It replaces the user's earlier links."""
    by.require("admin")
    user = _user(session, name)
    session.execute(delete(TokenRow).where(TokenRow.user == user.name, TokenRow.kind == "link"))
    return f"{dashboard_url}{SIGN_IN_PATH}?token={_issue(session, user.name, 'link', LINK_LASTS)}"


def first_admin_link(session: Session, dashboard_url: str) -> str | None:
    """None once an admin has signed in."""
    admins = [user for user in list_users(session) if user.role == "admin"]
    if any(admin.signed_in_at for admin in admins):
        return None
    first = session.get(UserRow, "admin") or add_user(session, OPERATOR, "admin", "admin")
    return sign_in_link(session, OPERATOR, first.name, dashboard_url) if first.role == "admin" else None


def sign_in(session: Session, link_token: str) -> str | None:
    """Use up a link, and return the secret for the browser's cookie."""
    session.execute(delete(TokenRow).where(TokenRow.expires_at < now()))
    used = delete(TokenRow).where(TokenRow.sha256 == _hash(link_token), TokenRow.kind == "link")
    if not (name := session.scalar(used.returning(TokenRow.user))):
        return None
    session.get_one(UserRow, name).signed_in_at = now()
    return _issue(session, name, "sign-in", SIGN_IN_LASTS)


def sign_out(session: Session, secret: str) -> None:
    session.execute(delete(TokenRow).where(TokenRow.sha256 == _hash(secret)))


def signed_in(session: Session, secret: str) -> Person | None:
    valid = (TokenRow.sha256 == _hash(secret), TokenRow.kind == "sign-in", TokenRow.expires_at > now())
    user = session.scalar(select(UserRow).join(TokenRow).where(*valid))
    return Person(user.name, user.role) if user else None


def _user(session: Session, name: str) -> UserRow:
    if not (user := session.get(UserRow, clean_name(name))):
        raise SpanwatchError(f"there is no user {name}; see `spanwatch user list`")
    return user


def _issue(session: Session, user: str, kind: str, lasts: timedelta) -> str:
    secret = secrets.token_urlsafe(32)
    session.add(TokenRow(sha256=_hash(secret), user=user, kind=kind, expires_at=now() + lasts))
    return secret


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()
