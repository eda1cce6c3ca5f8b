"""How a camera is reached. Any part of what the user typed may be a password, so only the host is ever shown."""

import os
import re
import shlex
from typing import Literal
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from spanwatch_shared.errors import SpanwatchError

_COMMAND = "command:"
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+]{1,9}):/+")
_ESCAPED = re.compile(r"([A-Za-z0-9._~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})*")
_AT_IN_QUERY = re.compile(r"/[^?]*\?\w+=.*@")
_LOGIN = re.compile(r"[^/:@]+:.*@[\w.-]+(:\d+)?(/|\Z)", re.DOTALL)
_KINDS: dict[str, Literal["rtsp", "http"]] = {"rtsp": "rtsp", "rtsps": "rtsp", "http": "http", "https": "http"}


class Address(Struct, frozen=True):
    kind: Literal["rtsp", "http", "v4l2", "command"]
    shown: str
    target: str
    """A URL without its login, a device's path, or a command line."""
    username: str | None = None
    password: str = ""

    def __repr__(self) -> str:
        return self.shown


def is_camera(source: str) -> bool:
    """Tell whether a source is a camera, or meant as one: as a missing file it would be logged, password and all."""
    mistyped = (_SCHEME.match(source) or _LOGIN.match(source)) and not os.path.lexists(source)
    return source.startswith((_COMMAND, "/dev/video", "/dev/v4l/")) or "://" in source or bool(mistyped)


def parse(source: str, username: str | None = None, password: str | None = None) -> Address:
    """Parse a camera's address. With a `username`, a URL is taken as it is; otherwise its login ends at its last @."""
    if source.startswith(_COMMAND):
        return _command(source.removeprefix(_COMMAND))
    if source.startswith("/dev/"):
        return Address("v4l2", source, source)
    if not (start := _SCHEME.match(source := source.strip())) or (scheme := start[1].lower()) not in _KINDS:
        raise SpanwatchError("a camera is rtsp://…, http://…, https://…, /dev/videoN or 'command:…'")
    rest = source[start.end() :]
    if username is None and "@" in rest:
        if _AT_IN_QUERY.search(rest):
            raise SpanwatchError(
                "an @ after the ? makes this address ambiguous: write it as %40, or put the login in the device "
                "file's `username` and `password`"
            )
        login, _, rest = rest.rpartition("@")
        username, _, typed = login.partition(":")
        if _ESCAPED.fullmatch(login):
            username, typed = unquote(username), unquote(typed)
        password = typed if password is None else password
    try:
        parts = urlsplit(url := f"{scheme}://{rest}")
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc or not rest.isprintable():
            raise ValueError
    except ValueError:
        raise SpanwatchError(f"a camera's address must look like {scheme}://user:password@host:port/path") from None
    return Address(_KINDS[scheme], f"{scheme}://{parts.netloc}", url, username, password or "")


def _command(line: str) -> Address:
    try:
        program = shlex.split(line)[0]
    except (ValueError, IndexError):
        raise SpanwatchError("a camera's command is empty, or has a quote that is not closed") from None
    return Address("command", "the capture command" if "=" in program else f"the command {program}", line)
