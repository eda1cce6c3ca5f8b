"""Acknowledge alerts, and choose where they go."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.alerts.channels import clean_target, ending, shown
from spanwatch_cloud.findings.alerts import raise_alert
from spanwatch_cloud.store.tables import AddressRow, AlertRow, OutboxRow, now
from spanwatch_shared.errors import SpanwatchError


@dataclass(frozen=True)
class Address:
    id: str
    shown: str
    ending: str
    """A little of a webhook's path, by which to tell it from another on its host."""
    waiting: int
    error: str | None


def acknowledge(session: Session, by: Person, alert_ids: Collection[str]) -> None:
    by.require("reviewer")
    if unknown := set(alert_ids).difference(session.scalars(select(AlertRow.id).where(AlertRow.id.in_(alert_ids)))):
        raise SpanwatchError(f"there is no alert {min(unknown)}; see `spanwatch alert list`")
    still_open = update(AlertRow).where(AlertRow.id.in_(alert_ids), AlertRow.acknowledged_at.is_(None))
    session.execute(still_open.values(acknowledged_by=by.name, acknowledged_at=now()))


def list_addresses(session: Session, by: Person) -> list[Address]:
    by.require("admin")
    query = select(AddressRow, func.count(OutboxRow.alert_id), func.max(OutboxRow.error)).outerjoin(OutboxRow)
    rows = session.execute(query.group_by(AddressRow.id).order_by(AddressRow.target))
    return [Address(row.id, shown(row.target), ending(row.target), waiting, error) for row, waiting, error in rows]


def add_address(session: Session, by: Person, text: str) -> AddressRow:
    """Add an e-mail address or a webhook, which gets the alerts from now on."""
    by.require("admin")
    target = clean_target(text)
    record(session, by, f"added the alert address {shown(target)}")
    return session.merge(AddressRow(id=hashlib.sha256(target.encode()).hexdigest()[:8], target=target))


def remove_address(session: Session, by: Person, id_or_target: str) -> None:
    by.require("admin")
    named = (AddressRow.id == id_or_target) | (AddressRow.target == id_or_target)
    if not (address := session.scalar(select(AddressRow).where(named))):
        raise SpanwatchError("there is no such address; see `spanwatch alert address list`")
    session.execute(delete(OutboxRow).where(OutboxRow.address_id == address.id))
    session.delete(address)
    record(session, by, f"removed the alert address {shown(address.target)}")


def send_test(session: Session, by: Person) -> None:
    by.require("admin")
    raise_alert(session, "test", str(now()), f"A test alert, sent by {by.name}")
    acknowledge(session, by, session.scalars(select(AlertRow.id).where(AlertRow.kind == "test")).all())


def retry_now(session: Session, by: Person) -> None:
    by.require("admin")
    failing = select(OutboxRow.address_id).where(OutboxRow.failures > 0)  # their untried alerts were put off too
    session.execute(update(OutboxRow).where(OutboxRow.address_id.in_(failing)).values(due_at=now()))
