"""Every topic string is built and parsed here."""

import re

_ROOT = "spanwatch/v1"
DEVICE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
"""No `/`, `+` or `#`, so that a name is one level of a topic."""
ANY = "+"


def up(device: str, kind: str) -> str:
    return f"{_ROOT}/{device}/up/{kind}"


def down(device: str) -> str:
    return f"{_ROOT}/{device}/down"


def shared(group: str, topic: str) -> str:
    """Give a shared subscription, whose messages each go to one member of the group."""
    return f"$share/{group}/{topic}"


def parse_up(topic: str) -> tuple[str, str] | None:
    """Parse a topic into the device and the kind of message. The broker has checked that the device sent it."""
    match = re.fullmatch(up(f"({DEVICE_NAME.pattern})", "([^/]{1,32})"), topic)
    return (match[1], match[2]) if match else None


def is_down(topic: str) -> bool:
    return re.fullmatch(down(DEVICE_NAME.pattern), topic) is not None
