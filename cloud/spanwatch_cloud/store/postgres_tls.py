"""When a connection to PostgreSQL must use TLS, and where it finds its certificates."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spanwatch_shared.protocol.device_file import is_loopback

_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_NO_FILE = f"{os.devnull}/none"
_ADVICE = {
    "server does not support SSL": (
        "switch on TLS in PostgreSQL, or add ?sslmode=disable to the database URL if the network is private"
    ),
    "certificate verify failed": "name its authority's certificate with sslrootcert=FILE in the database URL",
    "root certificate file": "name a file outside /home with sslrootcert=FILE in the database URL",
}


def tls_defaults(given: Mapping[str, Any]) -> dict[str, str]:
    """Choose the libpq options that neither the URL's options nor the PG… variables give."""

    def option(name: str) -> str:
        return str(given.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    if option("service"):  # its file has the options, and ours would override them
        return {}
    defaults = {}
    hosts = f"{option('host')},{option('hostaddr')}".split(",")
    if not option("sslmode") and not all(map(_is_private, hosts)):
        defaults["sslmode"] = "require"
    # libpq passes over a client certificate that is missing, but gives up TLS if it may not look for one, as under
    # systemd's ProtectHome.
    if not option("sslcert") and not _in_home("postgresql.crt"):
        defaults["sslcert"] = _NO_FILE
    # Not for verify-ca, which would then accept a public certificate for any name.
    if option("sslmode") == "verify-full" and not option("sslrootcert") and not _in_home("root.crt"):
        defaults["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    return defaults


def with_advice(cause: str) -> str:
    """Add the remedy to libpq's message, if it is about TLS."""
    return "; ".join([cause, *(advice for symptom, advice in _ADVICE.items() if symptom in cause)])


def _is_private(host: str) -> bool:
    """A Unix socket, loopback, or a neighbouring container, which goes by the bare name of its service."""
    if not host or host.startswith(("/", "@")) or is_loopback(host):
        return True
    return not {".", ":"} & set(host) and any(mark.exists() for mark in _CONTAINER_MARKS)


def _in_home(name: str) -> bool:
    return os.path.exists(os.path.expanduser(f"~/.postgresql/{name}"))  # noqa: PTH110, PTH111 (Path's can raise)
