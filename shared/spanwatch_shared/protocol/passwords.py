"""Passwords end in a checksum. A broker gives one refusal for all causes, so this is how a device tells them apart."""

import secrets
import zlib


def new_password() -> str:
    return _with_checksum(secrets.token_urlsafe(32))


def is_intact(password: str) -> bool:
    return password == _with_checksum(password[:-8])


def _with_checksum(secret: str) -> str:
    return f"{secret}{zlib.crc32(secret.encode()):08x}"
