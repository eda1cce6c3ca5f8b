"""Names and ids that people type."""

import unicodedata

from spanwatch_shared.errors import SpanwatchError

MAX_NAME_CHARS = 64


def clean_name(text: str, limit: int = MAX_NAME_CHARS) -> str:
    """Check that a name is printable and fits, and give its spaces and accents one spelling."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if not 0 < len(name) <= limit or not name.isprintable():
        raise SpanwatchError(f"{text[: limit + 1]!r} cannot be a name: use 1 to {limit} printable characters")
    return name


def fold(name: str) -> str:
    """Give a key that is the same for names that differ only in letter case or spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
