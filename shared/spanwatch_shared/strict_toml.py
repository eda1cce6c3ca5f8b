"""Read a settings file in which a misspelt key is an error."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from spanwatch_shared.errors import SpanwatchError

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
    except (ValueError, msgspec.ValidationError) as error:
        raise SpanwatchError(f"{path}: {error}") from error


def _check_keys(table: dict[str, Any], kind: type[msgspec.Struct]) -> None:
    known = kind.__struct_fields__
    for key in table:
        if key not in known:
            (nearest,) = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0)
            raise ValueError(f"unknown setting {key!r}; the nearest known one is {nearest!r}")
