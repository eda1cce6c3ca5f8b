"""What the spool's files hold. Each starts with a format mark and a checksum, so that damage is always noticed."""

import zlib
from typing import TypeVar

import msgspec

from spanwatch_shared.protocol.messages import Frame

_MARK = b"spanwatch spool 1\n"


class DamagedError(Exception):
    pass


class Record(msgspec.Struct, frozen=True):
    frame: Frame
    source: bytes
    """The photo's own path: a second place to look for its pixels."""
    boot: str
    elapsed_s: float
    """The clock's reading when the photo was taken in."""


class Ledger(msgspec.Struct):
    epoch: str | None = None
    trimmed: int = 0
    day: str = ""
    bytes_today: int = 0


Stored = TypeVar("Stored", Record, Ledger)


def pack(stored: Record | Ledger) -> bytes:
    body = msgspec.msgpack.encode(stored)
    return _head(body) + body


def unpack(content: bytes, kind: type[Stored]) -> Stored:
    body = content[len(_MARK) + 4 :]
    if content[: len(_MARK) + 4] != _head(body):
        raise DamagedError
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise DamagedError from error


def _head(body: bytes) -> bytes:
    return _MARK + zlib.crc32(body).to_bytes(4)
