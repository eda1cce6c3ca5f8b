"""The data folder and its settings."""

import os
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import tomli_w
from msgspec import Meta

from spanwatch_shared.private_files import write_private
from spanwatch_shared.protocol.device_file import Port, is_loopback
from spanwatch_shared.strict_toml import read_toml

LOOPBACK = "127.0.0.1"
_Host = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9:][A-Za-z0-9.:_-]{0,252}\Z")]


class Settings(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The content of `settings.toml`. docs/deployment.md explains each setting."""

    host: _Host | None = None
    broker: Literal["embedded", "mosquitto", "external"] = "embedded"
    listen: _Host | None = None
    mqtt_port: Port | None = None
    http_port: Port = 8501
    public_mqtt_port: Port | None = None
    public_http_port: Port | None = None
    health_port: Port | None = None
    health_listen: _Host = LOOPBACK
    certificate: str | None = None
    private_key: str | None = None
    ca_certificate: str | None = None
    broker_host: _Host | None = None
    broker_username: str | None = None
    broker_password: str | None = None
    database_url: str | None = None
    keep_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    keep_originals: bool = True
    keep_originals_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    smtp_host: _Host | None = None
    smtp_port: Port = 587
    smtp_username: str | None = None
    smtp_password: str | None = None
    mail_from: Annotated[str, Meta(pattern=r"\A[!-~]+@[!-~]+\Z")] | None = None
    messages_per_s: Annotated[float, Meta(gt=0, le=1e6)] = 50

    def __post_init__(self) -> None:
        if self.broker == "embedded" and (self.host or not is_loopback(self.listen or LOOPBACK)):
            raise ValueError("the embedded broker serves this machine alone; run `spanwatch setup --host NAME`")
        if self.broker != "embedded" and not self.host:
            raise ValueError(f"broker {self.broker!r} needs `host`, the name at which this machine is reached")
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("`certificate` and `private_key` go together")
        if self.broker == "external" and not (self.broker_host and self.broker_username and self.broker_password):
            raise ValueError("an external broker needs `broker_host`, `broker_username` and `broker_password`")

    def __repr__(self) -> str:
        return "<Settings>"  # they hold passwords

    @property
    def tls(self) -> bool:
        """Whether everything is served over TLS. No setting serves a network in plain text."""
        return self.host is not None

    @property
    def broker_port(self) -> int:
        return self.mqtt_port or (8883 if self.tls else 1883)

    @property
    def listen_address(self) -> str:
        return self.listen or ("0.0.0.0" if self.host and not is_loopback(self.host) else LOOPBACK)

    @property
    def local_address(self) -> str:
        """Where this machine's own processes reach its listeners."""
        return {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.listen_address, self.listen_address)

    @property
    def device_address(self) -> tuple[str, int]:
        host = self.broker_host if self.broker == "external" else self.host
        return host or LOOPBACK, self.public_mqtt_port or self.broker_port

    @property
    def dashboard_url(self) -> str:
        host = self.host or LOOPBACK
        host = f"[{host}]" if ":" in host else host
        return f"{'https' if self.tls else 'http'}://{host}:{self.public_http_port or self.http_port}"


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.toml"

    @property
    def database_file(self) -> Path:
        return self.path / "spanwatch.sqlite"

    @property
    def tls(self) -> Path:
        return self.path / "tls"

    @property
    def broker(self) -> Path:
        return self.path / "broker"

    @property
    def uploads(self) -> Path:
        return self.path / "uploads"

    @property
    def originals(self) -> Path:
        return self.path / "originals"

    @property
    def in_use(self) -> bool:
        return self.settings_file.exists() or self.database_file.exists() or "SPANWATCH_DATABASE_URL" in os.environ

    def settings(self) -> Settings:
        return read_toml(self.settings_file, Settings) if self.settings_file.exists() else Settings()

    def save(self, settings: Settings) -> None:
        write_private(self.settings_file, tomli_w.dumps(msgspec.to_builtins(settings)).encode())


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "spanwatch"


def address_family(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET
