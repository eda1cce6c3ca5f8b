"""A worker process."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import delete

from spanwatch_cloud.broker import access
from spanwatch_cloud.operations.health import Metrics
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, StoreUnavailableError, site
from spanwatch_cloud.store.tables import WorkerRow, now
from spanwatch_cloud.worker.handler import Handler
from spanwatch_cloud.worker.inbox import Inbox, Letter
from spanwatch_cloud.worker.link import Link
from spanwatch_shared.protocol.messages import MAX_MESSAGE_BYTES, Down, Receipt, refusal
from spanwatch_shared.protocol.passwords import new_password

log = logging.getLogger(__name__)

_SIGN_OF_LIFE_S = 10


class Worker:
    def __init__(self, folder: DataFolder, store: Store, metrics: Metrics, broker_address: str | None) -> None:
        settings = folder.settings()
        self._store, self._metrics = store, metrics
        self._handler = Handler(store)
        self._inbox = Inbox(settings.messages_per_s)
        # Each worker has a login of its own, which lasts as long as it does. No file holds it.
        self._name, password = access.WORKER_PREFIX + secrets.token_hex(6), new_password()
        self._password_hash = access.hash_password(password)
        self._next_sign_of_life_s = 0.0
        self._connected = False
        self._sign_of_life(connected=False)
        with store.reading() as session:
            group = site(session).worker_group
        access.wait_until_applied(folder, store)
        given = settings.broker_username or "", settings.broker_password or ""
        login = given if settings.broker == "external" else (self._name, password)
        self.link = Link(folder, broker_address, login, group, self._admit)

    def run(self, stop: threading.Event, on_ready: Callable[[], None]) -> None:
        self.link.open()
        announced = False
        try:
            while not stop.is_set():
                self.step()
                if self._connected and not announced:
                    announced = True
                    on_ready()
        finally:
            self.link.close()
            with suppress(StoreUnavailableError), self._store.writing() as session:
                session.execute(delete(WorkerRow).where(WorkerRow.name == self._name))
                access.changed(session)

    def step(self) -> None:
        with suppress(StoreUnavailableError):
            self._sign_of_life(self.link.ready)
        if letter := self._inbox.take(timeout_s=0.1):
            with self._metrics.handling_s.time():
                self._reply(letter, self._handler.handle(*letter))

    def _admit(self, letter: Letter) -> None:
        if len(letter.payload) > MAX_MESSAGE_BYTES:
            self._reply(letter, refusal("rejected", letter.payload, f"past the limit of {MAX_MESSAGE_BYTES} bytes"))
        elif reason := self._inbox.put(letter):
            self._reply(letter, refusal("later", letter.payload, reason))

    def _reply(self, letter: Letter, reply: Down) -> None:
        self._metrics.replies.labels(reply.kind if isinstance(reply, Receipt) else "answer").inc()
        self.link.reply(letter.device, reply)

    def _sign_of_life(self, connected: bool) -> None:
        if time.monotonic() < self._next_sign_of_life_s and connected == self._connected:
            return
        self._next_sign_of_life_s, self._connected = time.monotonic() + _SIGN_OF_LIFE_S, connected
        with self._store.writing() as session:
            if not (row := session.get(WorkerRow, self._name)):
                session.execute(delete(WorkerRow).where(WorkerRow.last_heard_at < now() - timedelta(hours=1)))
                access.changed(session)
                session.add(row := WorkerRow(name=self._name, password_hash=self._password_hash))
            row.last_heard_at, row.connected = now(), connected
