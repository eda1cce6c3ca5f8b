"""Handle one message whole: check its sender, commit its effects, and only then give the reply."""

import logging

from msgspec.structs import replace
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import Store, StoreUnavailableError
from spanwatch_cloud.store.registry import register_shipped
from spanwatch_cloud.store.tables import DeviceRow, now
from spanwatch_cloud.vision.model import shipped_model
from spanwatch_cloud.worker import quarantine
from spanwatch_cloud.worker.quarantine import Attempt
from spanwatch_cloud.worker.rules import answer_frame, answer_heartbeat
from spanwatch_shared.console import one_line
from spanwatch_shared.protocol.messages import AboutFrame, Down, Heartbeat, MalformedError, Receipt, decode_up, refusal

log = logging.getLogger(__name__)


class Handler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._excused: set[Attempt] = set()
        """Attempts that the database cut short. They must not count as crashes."""
        self._outage: str | None = None
        shipped_model()  # loaded before the lock is taken
        with store.writing() as session:
            register_shipped(session)

    def handle(self, device: str, kind: str, payload: bytes) -> Down:
        """Never raises."""
        try:
            reply = self._handle(device, kind, payload)
        except MalformedError as error:
            reply = refusal("rejected", payload, str(error))
        except StoreUnavailableError as error:
            if self._outage is None:
                log.error("%s; devices are told to try later", error)
            self._outage = str(error)
            return refusal("later", payload, "the server's database is not available")
        except Exception:
            log.exception("a %s from %s could not be handled", one_line(kind), device)
            return refusal("later", payload, "the worker failed on this message")
        if isinstance(reply, Receipt) and reply.kind == "rejected":
            log.warning("rejected a message from %s: %s", device, one_line(reply.reason or ""))
        return reply

    def _handle(self, device: str, kind: str, payload: bytes) -> Down:
        message = decode_up(kind, payload)
        with self._store.writing() as session:
            if not (sender := self._hear(session, device, len(payload))):
                return replace(refusal("later", payload, f"{device} was revoked, or never enrolled"), revoked=True)
            if isinstance(message, Heartbeat):
                return answer_heartbeat(session, sender, message)
            for excused in self._excused:
                quarantine.forget(session, excused)
            attempt = Attempt.at(device, message)
            if not quarantine.begin(session, attempt, kind, payload):
                return refusal("rejected", payload, quarantine.REASON)
        self._excused.clear()
        return self._attempt(attempt, message)

    def _hear(self, session: Session, device: str, size_bytes: int) -> DeviceRow | None:
        sender = session.get(DeviceRow, device, with_for_update={"key_share": True})
        if not sender or sender.revoked_at:
            return None
        sender.last_heard_at, sender.bytes_received = now(), sender.bytes_received + size_bytes
        return sender

    def _attempt(self, attempt: Attempt, message: AboutFrame) -> Receipt:
        try:
            receipt = answer_frame(self._store, attempt.device, message, lambda s, _: quarantine.forget(s, attempt))
        except StoreUnavailableError:
            self._excused.add(attempt)
            raise
        except Exception as error:
            with self._store.writing() as session:
                quarantine.note_crash(session, attempt, error)
            raise
        if self._outage:
            log.info("the database is available again")
            self._outage = None
        return receipt
