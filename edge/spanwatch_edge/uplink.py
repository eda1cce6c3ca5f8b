"""The connection to the broker. paho's callbacks only note what happened: an exception would end its thread."""

import logging
import queue
import random
import socket
import ssl
import sys
import threading
import time
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch_edge.traffic import WIRE_BYTES_PER_BYTE, wire_bytes
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol import topics
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.protocol.messages import Down, MalformedError, decode_down
from spanwatch_shared.protocol.passwords import is_intact

log = logging.getLogger(__name__)

_KEEPALIVE_S = 120
_UNSENT_BYTES = 64_000  # little is handed to paho at a time, so that what is most urgent can still go first
_HANDSHAKE_BYTES = 6_000
_NOT_YET_VALID = 9  # OpenSSL's X509_V_ERR_CERT_NOT_YET_VALID


class Uplink:
    def __init__(self, config: DeviceFile, wake: threading.Event) -> None:
        """Prepare a connection, which sets `wake` whenever there is something new to see."""
        self._config, self._wake = config, wake
        self._tls = _tls_context(config) if config.tls else None
        self._client: mqtt.Client | None = None
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._unsent: list[tuple[mqtt.MQTTMessageInfo, int]] = []
        self._socket: socket.socket | None = None
        self._closed_bytes = self._open_bytes = 0
        self._counting = threading.Lock()
        self._reopen_at_s = 0.0
        self.ready = False
        self.connections = 0
        self.refusals = 0
        """Failures in a row that waiting will hardly mend: the credentials or the certificate."""
        self.trouble: str | None = None
        self.payload_bytes = 0

    def open(self) -> None:
        """Connect in the background, and again whenever the connection breaks."""
        if self._client or time.monotonic() < self._reopen_at_s:
            return
        client = self._client = mqtt.Client(CallbackAPIVersion.VERSION2, f"{random.getrandbits(80):x}")
        client.username_pw_set(self._config.device, self._config.password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect_timeout = 10
        client.reconnect_delay_set(1, random.randint(20, 40))
        client.on_socket_open, client.on_socket_close = self._on_socket_open, self._on_socket_close
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_subscribe, client.on_disconnect = self._on_subscribe, self._on_disconnect
        client.on_message, client.on_publish = self._on_message, lambda *_: self._wake.set()
        client.connect_async(self._config.host, self._config.port, _KEEPALIVE_S)
        client.loop_start()

    def close(self) -> None:
        if client := self._client:
            self._client, self.ready = None, False
            client.disconnect()
            # Joining paho's thread could take as long as a connection attempt on a dead link.
            stopping = threading.Thread(target=client.loop_stop, daemon=True)
            stopping.start()
            stopping.join(2)
            self._unsent.clear()

    @property
    def unsent_bytes(self) -> int:
        """The bytes that were handed to paho, and that the broker has not yet acknowledged."""
        held = self._unsent if self.ready else []
        self._unsent = [(info, size) for info, size in held if info.rc == 0 and not info.is_published()]
        return sum(size for _, size in self._unsent)

    @property
    def has_room(self) -> bool:
        """Whether to publish more now. Never while offline, when paho would queue without bound."""
        return self.ready and self.unsent_bytes < _UNSENT_BYTES

    @property
    def wire_bytes(self) -> int:
        with self._counting:
            if self._socket and (measured := wire_bytes(self._socket)) is not None:
                self._open_bytes = measured
            return self._closed_bytes + self._open_bytes

    def publish(self, kind: str, payload: bytes) -> None:
        if client := self._client:
            self._unsent.append((client.publish(topics.up(self._config.device, kind), payload, 1), len(payload)))
            self.payload_bytes += len(payload)
            self._open_bytes += int(WIRE_BYTES_PER_BYTE * len(payload)) + 600  # until the system tells

    def replies(self) -> list[Down]:
        replies = []
        while not self._replies.empty():
            try:
                replies.append(decode_down(self._replies.get()))
            except MalformedError as error:
                log.warning("%s", error)
        return replies

    def _on_socket_open(self, _client: mqtt.Client, _data: Any, connection: Any) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self._counting:
            self._socket, self._open_bytes = connection, _HANDSHAKE_BYTES

    def _on_socket_close(self, *_: Any) -> None:
        total = self.wire_bytes
        with self._counting:
            self._socket, self._closed_bytes, self._open_bytes = None, total, 0

    def _on_connect(self, client: mqtt.Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if not reason.is_failure:
            client.subscribe(topics.down(self._config.device), 1)
        elif reason in ("Not authorized", "Bad user name or password"):
            self._fail(self._explain_refusal(), refusal=True)
        else:
            self._fail(f"the broker turned the connection down: {reason}")

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exception()  # paho calls this while it handles the error, and does not pass it
        self._closed_bytes += _HANDSHAKE_BYTES if isinstance(error, ssl.SSLError) else 200
        self._fail(self._explain(error), refusal=isinstance(error, ssl.SSLCertVerificationError))

    def _on_subscribe(self, _client: mqtt.Client, _data: Any, _mid: int, reasons: Any, _properties: Any) -> None:
        if reasons[0].is_failure:
            self._fail(f"the broker does not let {self._config.device} read its replies", refusal=True)
            return
        self.connections += 1
        self.ready, self.refusals, self.trouble = True, 0, None
        self._wake.set()

    def _on_disconnect(self, client: mqtt.Client, *_: Any) -> None:
        if client is self._client:
            was_ready, self.ready = self.ready, False
            if was_ready:
                # paho would send again what it holds, before the views' masks are fetched. So it is replaced.
                self._reopen_at_s, self._client = time.monotonic() + 1, None
                client.loop_stop()
            if was_ready or not self.trouble:
                self._fail(f"{self._config.host}:{self._config.port} closed the connection")

    def _on_message(self, _client: mqtt.Client, _data: Any, message: mqtt.MQTTMessage) -> None:
        if self._replies.qsize() < 1000:
            self._replies.put(bytes(message.payload))
        self._wake.set()

    def _fail(self, trouble: str, refusal: bool = False) -> None:
        self.trouble, self.refusals = trouble, self.refusals + 1 if refusal else 0
        self._wake.set()

    def _explain_refusal(self) -> str:
        if not is_intact(self._config.password):
            return "wrong password: the one in the device file was changed or cut short; copy the file again"
        return (
            f"{self._config.device} was revoked, or the server does not know this file; "
            "get a new one with `spanwatch device add`"
        )

    def _explain(self, error: BaseException | None) -> str:
        address = f"{self._config.host}:{self._config.port}"
        if isinstance(error, ssl.SSLCertVerificationError):
            if error.verify_code == _NOT_YET_VALID:
                return f"this device's clock is in the past, so the certificate of {address} is not valid yet"
            return f"bad certificate at {address}: {error.verify_message}"
        if isinstance(error, ssl.SSLEOFError):
            return f"{address} closed the connection before TLS was set up: a bad link, or not the broker's port"
        if isinstance(error, ssl.SSLError):
            return f"{address} does not speak TLS: {error.reason}"
        if isinstance(error, socket.gaierror):
            return f"no route to {address}: the name cannot be looked up"
        if isinstance(error, ConnectionRefusedError):
            return f"no route to a broker at {address}: nothing listens there; is `spanwatch serve` running?"
        return f"no route to {address}: {getattr(error, 'strerror', None) or error}"


def _tls_context(config: DeviceFile) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=config.ca_certificate)
    except (ssl.SSLError, TypeError) as error:
        raise SpanwatchError("bad certificate: the device file's ca_certificate is not a whole PEM text") from error
