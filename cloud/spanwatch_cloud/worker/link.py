"""The worker's connection to the broker."""

import logging
import secrets
import socket
import ssl
import sys
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch_cloud.broker.certificates import trusted_authority
from spanwatch_cloud.settings import DataFolder, Settings
from spanwatch_cloud.worker.inbox import Letter
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol import topics
from spanwatch_shared.protocol.device_file import is_loopback
from spanwatch_shared.protocol.messages import Down, encode

log = logging.getLogger(__name__)


class _FreshContext(ssl.SSLContext):
    """Reads the authority for each connection, since a restore can replace it."""

    folder: DataFolder
    settings: Settings

    def wrap_socket(self, sock: socket.socket, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        # Workers reach our own broker at an inner address, and still check its certificate for the public name.
        if self.settings.broker != "external":
            options["server_hostname"] = self.settings.host
        context = ssl.create_default_context(cadata=trusted_authority(self.folder, self.settings))
        return context.wrap_socket(sock, *arguments, **options)


class Link:
    def __init__(
        self,
        folder: DataFolder,
        address: str | None,
        login: tuple[str, str],
        group: str,
        on_letter: Callable[[Letter], None],
    ) -> None:
        """`on_letter` runs on paho's thread, and must neither block nor raise."""
        settings = folder.settings()
        everything = topics.up(topics.ANY, topics.ANY)
        # The embedded broker has no shared subscriptions; it divides the devices among the workers itself.
        self._subscription = everything if settings.broker == "embedded" else topics.shared(group, everything)
        if address and not settings.tls and not is_loopback(address):
            raise SpanwatchError("a broker on another machine needs TLS; see `spanwatch setup --host`")
        self._address = address or settings.broker_host or settings.local_address, settings.broker_port
        self._on_letter = on_letter
        self.ready = False
        self.trouble: str | None = None
        # A clean session: a shared subscription would go on handing messages to a stored one.
        client = self._client = mqtt.Client(CallbackAPIVersion.VERSION2, secrets.token_hex(11), clean_session=True)
        client.username_pw_set(*login)
        if settings.tls:
            client.tls_set_context(_tls_context(folder, settings))
        client.reconnect_delay_set(1, 5)
        client.max_inflight_messages_set(200)
        client.max_queued_messages_set(2000)
        client.on_socket_open = _send_at_once
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_connect_fail = lambda *_: self._fail(str(sys.exception()))
        client.on_disconnect = lambda *_: self._fail("the connection was closed") if self.ready else None
        client.on_message = self._on_message

    def open(self) -> None:
        self._client.connect_async(*self._address, keepalive=30)
        self._client.loop_start()

    def close(self) -> None:
        self.ready = False
        self._client.disconnect()
        self._client.loop_stop()

    def reply(self, device: str, reply: Down) -> None:
        """Dropped while offline: the device asks again."""
        if self.ready:
            self._client.publish(topics.down(device), encode(reply), 1)

    def _on_connect(self, client: mqtt.Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._fail(str(reason))
        else:
            client.subscribe(self._subscription, 1)

    def _on_subscribe(self, _client: mqtt.Client, _data: Any, _mid: int, reasons: Any, _properties: Any) -> None:
        if reasons[0].is_failure:
            self._fail("it refused the subscription; it must support shared ones")
            return
        if self.trouble:
            log.info("connected to the broker")
        self.ready, self.trouble = True, None

    def _on_message(self, _client: mqtt.Client, _data: Any, message: mqtt.MQTTMessage) -> None:
        if not message.retain and (parsed := topics.parse_up(message.topic)):
            self._on_letter(Letter(*parsed, bytes(message.payload)))

    def _fail(self, cause: str) -> None:
        trouble = "the broker at {}:{}: {}".format(*self._address, cause)
        if trouble != self.trouble:
            log.warning("%s; trying again", trouble)
        self.ready, self.trouble = False, trouble


def _send_at_once(_client: mqtt.Client, _data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _tls_context(folder: DataFolder, settings: Settings) -> ssl.SSLContext:
    trusted_authority(folder, settings)  # a bad file is reported now, and not on paho's thread
    context = _FreshContext(ssl.PROTOCOL_TLS_CLIENT)
    context.folder, context.settings = folder, settings
    return context
