"""Deliver what is in the outbox. An alert may arrive twice after a crash, and is never dropped."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, select, update

from spanwatch_cloud.alerts import channels
from spanwatch_cloud.settings import Settings
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import AddressRow, AlertRow, OutboxRow, now
from spanwatch_shared.errors import SpanwatchError

log = logging.getLogger(__name__)

_AT_ONCE = 50
_FIRST_WAIT_S, _LONGEST_WAIT_S = 5, 3600
_LEASE = timedelta(minutes=1)


def deliver_due(store: Store, settings: Settings) -> tuple[int, list[str]]:
    """Deliver the alerts that are due; return how many, and the errors. An address that fails holds up no other."""
    with store.reading() as session:
        due = select(OutboxRow.address_id).where(OutboxRow.due_at <= now())
        addresses = session.scalars(select(AddressRow).where(AddressRow.id.in_(due))).all()
    delivered, errors = 0, []
    for address in addresses:
        for _ in range(_AT_ONCE if channels.is_webhook(address.target) else 1):
            if not (queued := _claim(store, address)):
                break
            if error := _deliver(store, settings, address, queued):
                errors.append(f"{channels.shown(address.target)}: {error}")
                break
            delivered += len(queued)
    return delivered, errors


def _claim(store: Store, address: AddressRow) -> Sequence[OutboxRow]:
    due = select(OutboxRow).join(AlertRow).where(OutboxRow.address_id == address.id, OutboxRow.due_at <= now())
    due = due.order_by(OutboxRow.failures, AlertRow.raised_at).limit(
        1 if channels.is_webhook(address.target) else _AT_ONCE
    )
    with store.writing() as session:
        for row in (queued := session.scalars(due.with_for_update(of=OutboxRow, skip_locked=True)).all()):
            row.due_at = now() + _LEASE
    return queued


def _deliver(store: Store, settings: Settings, address: AddressRow, queued: Sequence[OutboxRow]) -> str | None:
    own = OutboxRow.address_id == address.id
    these = own & OutboxRow.alert_id.in_(row.alert_id for row in queued)
    try:
        if channels.is_webhook(address.target):
            channels.post(settings, address.target, queued[0].alert)
        else:
            channels.mail(settings, address.target, [row.alert for row in queued])
    except SpanwatchError as error:
        failures = queued[0].failures + 1
        due_at = now() + timedelta(seconds=min(_FIRST_WAIT_S * 2 ** min(failures - 1, 16), _LONGEST_WAIT_S))
        with store.writing() as session:
            session.execute(update(OutboxRow).where(these).values(failures=failures, error=str(error), due_at=due_at))
            session.execute(update(OutboxRow).where(own, OutboxRow.due_at <= now()).values(due_at=due_at))
        return str(error)
    with store.writing() as session:
        session.execute(delete(OutboxRow).where(these))
    return None
