"""Set aside a message that crashes workers, so that it cannot take them all down."""

import hashlib
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, and_, delete, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import Store, insert
from spanwatch_cloud.store.registry import register_shipped
from spanwatch_cloud.store.tables import AttemptRow
from spanwatch_cloud.worker.rules import answer_frame
from spanwatch_shared.protocol.messages import AboutFrame, Frame, Heartbeat, Receipt, decode_up, encode, kind_of

MAX_CRASHES = 3
REASON = f"quarantined after it crashed a worker {MAX_CRASHES} times; see `spanwatch quarantine list`"
_NO_TIME = datetime.fromtimestamp(0, UTC)


class Attempt(NamedTuple):
    device: str
    bridge: str
    sha256: bytes
    digest: bytes

    @classmethod
    def at(cls, device: str, message: AboutFrame) -> "Attempt":
        timeless = (
            replace(message, serial=0, read_at=_NO_TIME) if isinstance(message, Frame) else replace(message, serial=0)
        )
        return cls(device, *message.key, hashlib.sha256(kind_of(message).encode() + encode(timeless)).digest()[:16])

    @property
    def row(self) -> ColumnElement[bool]:
        return and_(*(getattr(AttemptRow, column) == value for column, value in self._asdict().items()))


def begin(session: Session, attempt: Attempt, kind: str, payload: bytes) -> bool:
    """Count a crash in advance, since a worker that dies cannot. False if the message is quarantined."""
    upsert = insert(session, AttemptRow).values(**attempt._asdict(), crashes=1, kind=kind)
    counted = upsert.on_conflict_do_update(index_elements=Attempt._fields, set_={"crashes": AttemptRow.crashes + 1})
    if session.scalars(counted.returning(AttemptRow.crashes)).one() <= MAX_CRASHES:
        return True
    session.execute(update(AttemptRow).where(attempt.row).values(payload=payload, crashes=MAX_CRASHES))
    return False


def forget(session: Session, attempt: Attempt) -> None:
    session.execute(delete(AttemptRow).where(attempt.row))


def note_crash(session: Session, attempt: Attempt, error: Exception) -> None:
    session.execute(update(AttemptRow).where(attempt.row).values(error=ascii(error)[:500]))


def quarantined(session: Session) -> list[AttemptRow]:
    return list(session.scalars(select(AttemptRow).where(AttemptRow.payload.is_not(None))))


def replay(store: Store, row: AttemptRow) -> str | None:
    """Handle the message again. Returns why it stays, if it does. Its device hears of it with its next heartbeat."""
    message = decode_up(row.kind, row.payload or b"")
    assert not isinstance(message, Heartbeat)

    def settle(session: Session, receipt: Receipt) -> None:
        if receipt.kind not in ("later", "rejected"):
            forget(session, Attempt(row.device, row.bridge, row.sha256, row.digest))

    try:
        with store.writing() as session:
            register_shipped(session)
        receipt = answer_frame(store, row.device, message, settle)
    except Exception as error:  # it may well crash again, and the others must still be tried
        return ascii(error)
    return receipt.reason if receipt.kind in ("later", "rejected") else None
