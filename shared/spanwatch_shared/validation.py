"""Say in plain words why msgspec has refused a value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from spanwatch_shared.errors import SpanwatchError

_KINDS = {
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
    "datetime": "a date and time",
}
_BOUNDS = {"<=": "at most", ">=": "at least", "<": "under", ">": "above"}
_FIELDS = {"mm_per_px": "scale", "distance_m": "distance", "every_s": "interval", "taken_at": "day", "caption": ""}


def in_plain_words(error: Exception, as_typed: bool = False) -> str:
    """Word an error for a person. With `as_typed`, a field is named as it is in a file."""
    if not isinstance(error, msgspec.ValidationError):
        return str(error)
    cause, _, path = str(error).partition(" - at `$")
    names = re.findall(r"[a-z_]+", path)
    said = [_FIELDS.get(name, name.replace("_", " ")) for name in names]
    field = ".".join(names) if as_typed else f"the {': '.join(filter(None, said)) or 'value'}"
    if expected := re.match(r"Expected `(\w+)[^`]*`( of length)?(?: ([<>]=?) (\S+))?", cause):
        kind, sized, bound, limit = expected.groups()
        if "regex" in cause:
            return f"{field} has a character that is not allowed"
        within = f"{_BOUNDS[bound]} {float(limit):,.10g}" if bound else ""
        if sized and bound:
            return f"{field} must have {within} {'characters' if kind == 'str' else 'items'}"
        return f"{field} must be {within or _KINDS.get(kind, 'of another kind')}"
    if missing := re.match(r"Object missing required field `(\w+)`", cause):
        return f"{missing[1]} is missing"
    if invalid := re.match(r"Invalid (?:enum )?value (.*)", cause):
        return f"{field} cannot be {invalid[1]}"
    return f"{field} cannot be read" if cause.startswith("Invalid") else cause


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:
        raise SpanwatchError(in_plain_words(error)) from error
