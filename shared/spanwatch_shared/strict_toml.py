"""Read a settings file in which a misspelt key is an error."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.validation import in_plain_words

Settings = TypeVar("Settings", bound=msgspec.Struct)


def read_toml(path: Path, kind: type[Settings]) -> Settings:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_keys(table, kind)
        return msgspec.convert(table, kind)
    except OSError as error:
        raise SpanwatchError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SpanwatchError(f"{path}: not UTF-8 text") from error
    except (ValueError, msgspec.ValidationError, SpanwatchError) as error:
        raise SpanwatchError(f"{path}: {in_plain_words(error, True)}") from error


def _check_keys(table: dict[str, Any], kind: type[msgspec.Struct], outer: tuple[str, ...] = ()) -> None:
    known = get_type_hints(kind)
    for key, value in table.items():
        if key not in known and key in outer:
            raise ValueError(f"the setting {key!r} must stand above the first line in [[brackets]]")
        if key not in known:
            (nearest,) = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise ValueError(f"unknown setting {key!r}; the nearest known one is {nearest!r}")
        for inner in value if isinstance(value, list) else []:
            inner_kind = next(iter(get_args(known[key])), None)
            if isinstance(inner, dict) and isinstance(inner_kind, type) and issubclass(inner_kind, msgspec.Struct):
                _check_keys(inner, inner_kind, tuple(known))
