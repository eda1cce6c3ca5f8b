"""amqtt, on loopback only, with our own checks in place of its password file and ACLs."""

import asyncio
import logging
import threading
import zlib
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from amqtt.broker import Broker
from amqtt.contexts import Action
from amqtt.plugins.base import BaseAuthPlugin, BaseTopicPlugin
from amqtt.session import Session

from spanwatch_cloud.broker.access import Access, is_worker, password_matches
from spanwatch_cloud.settings import LOOPBACK
from spanwatch_shared.protocol import topics


class EmbeddedBroker:
    def __init__(self, port: int, access: Access) -> None:
        for noisy in ("amqtt", "transitions", "asyncio"):  # they log every refused or dropped client as an error
            logging.getLogger(noisy).setLevel(logging.CRITICAL)
        self._access = access
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="broker", daemon=True)
        self._thread.start()
        self._broker = self._call(self._start(port))

    def keep_running(self) -> None:
        """Do nothing: this broker lives and dies with the process."""

    def apply(self, access: Access) -> None:
        self._access = access
        self._call(self._cut_off())

    def stop(self) -> None:
        try:
            self._call(self._broker.shutdown())
        except TimeoutError:
            logging.getLogger(__name__).warning("the broker did not stop in time")
        self._loop.call_soon_threadsafe(self._loop.stop)

    def admits(self, session: Session) -> bool:
        password_hash = self._access.password_hashes.get(session.username)
        return bool(password_hash and session.password and password_matches(session.password, password_hash))

    def allows(self, session: Session, topic: str, action: Action) -> bool:
        name = session.username
        if name not in self._access.password_hashes:
            return False
        sender = topics.parse_up(topic)
        if not is_worker(name):
            return bool(sender and sender[0] == name) if action == Action.PUBLISH else topic == topics.down(name)
        if action == Action.RECEIVE:
            return sender is not None and name == self._worker_for(sender[0])
        return topics.is_down(topic) if action == Action.PUBLISH else topic == topics.up(topics.ANY, topics.ANY)

    def _worker_for(self, device: str) -> str | None:
        """In place of a shared subscription, each device belongs to one of the connected workers."""
        subscribed = self._broker.subscriptions.get(topics.up(topics.ANY, topics.ANY), [])
        workers = sorted({session.username for session, _ in subscribed if session.transitions.is_connected()})
        return workers[zlib.crc32(device.encode()) % len(workers)] if workers else None

    def _call(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(5)

    async def _start(self, port: int) -> Broker:
        plugins = {f"{__name__}.{plugin.__name__}": {"gate": self} for plugin in (Passwords, Topics)}
        listeners = {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}}
        broker = _Broker({"listeners": listeners, "plugins": plugins, "session_expiry_interval": 1})
        await broker.start()
        return broker

    async def _cut_off(self) -> None:
        for session, handler in list(self._broker.sessions.values()):
            if session.transitions.is_connected() and handler.writer and not self.admits(session):
                await handler.writer.close()


class _Broker(Broker):
    async def retain_message(self, *_: Any, **__: Any) -> None:
        """amqtt hands retained messages to every client that connects, whatever it may read."""


class Passwords(BaseAuthPlugin):
    @dataclass
    class Config:
        gate: Any = None

    async def authenticate(self, *, session: Session) -> bool:
        # A will is published with no check of its topic, and a stored session is handed to whoever names it.
        return bool(session.clean_session and not session.will_flag and self.config.gate.admits(session))


class Topics(BaseTopicPlugin):
    Config = Passwords.Config

    async def topic_filtering(self, *, session: Session, topic: str, action: Action) -> bool:
        return bool(self.config.gate.allows(session, topic, action))
