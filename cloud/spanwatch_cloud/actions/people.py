"""Users and their roles, and the record of what they change."""

from dataclasses import dataclass

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.revocations import note_revocation
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.tables import ActRow, TokenRow, UserRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name, fold

ROLES = ("viewer", "reviewer", "admin")


class NotAllowedError(SpanwatchError):
    pass


@dataclass(frozen=True)
class Person:
    name: str
    role: str

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def require(self, role: str) -> None:
        if not self.may(role):
            raise NotAllowedError(f"this needs the role {role}, and {self.name} is a {self.role}")


OPERATOR = Person("operator", "admin")
"""Whoever runs a command: they can read the data folder anyway."""


def record(session: Session, by: Person, what: str) -> None:
    session.add(ActRow(by=by.name, at=now(), what=what))


def user_named(session: Session, name: str) -> UserRow | None:
    return session.scalar(select(UserRow).where(UserRow.key == fold(name))) if name.isprintable() else None


def find_user(session: Session, name: str) -> UserRow:
    if not (user := user_named(session, name)):
        raise SpanwatchError(f"there is no user {name}; see `spanwatch user list`")
    return user


def add_user(session: Session, by: Person, name: str, role: str) -> UserRow:
    by.require("admin")
    if fold(name := clean_name(name)) == OPERATOR.name:
        raise SpanwatchError(f"{OPERATOR.name} stands for whoever runs a command; choose another name")
    if user_named(session, name):
        raise SpanwatchError(f"there is a user {name} already; they can be given a new link")
    session.add(user := UserRow(name=name, key=fold(name), role=_clean_role(role)))
    record(session, by, f"added {name} as {role}")
    session.flush()
    return user


def set_role(session: Session, by: Person, name: str, role: str) -> None:
    user = _another_user(session, by, name)
    user.role = _clean_role(role)
    record(session, by, f"made {user.name} {role}")


def remove_user(session: Session, by: Person, folder: DataFolder, name: str) -> None:
    """Remove a user. Their verdicts stay, under their name."""
    user = _another_user(session, by, name)
    session.execute(delete(TokenRow).where(TokenRow.user == user.name))
    session.delete(user)
    record(session, by, f"removed {user.name}")
    note_revocation(folder, "user", user.name)


def _another_user(session: Session, by: Person, name: str) -> UserRow:
    """So that the dashboard always has an admin."""
    by.require("admin")
    if (user := find_user(session, name)).name == by.name:
        raise SpanwatchError("another admin must do that for you")
    return user


def _clean_role(role: str) -> str:
    if role not in ROLES:
        raise SpanwatchError(f"a role is one of {', '.join(ROLES)}")
    return role
