"""Pages get named tuples and builtins, never rows. The plain types of lower layers reach them through here."""

from typing import Any, NamedTuple, TypeVar

from spanwatch_cloud.findings.staleness import Snapshot
from spanwatch_cloud.store.database import StoreUnavailableError
from spanwatch_cloud.store.places import MATERIALS
from spanwatch_cloud.store.preferences import Preferences, tile_origin
from spanwatch_cloud.store.registry import count_outdated
from spanwatch_cloud.store.views import CameraSummary

__all__ = [
    "MATERIALS",
    "CameraSummary",
    "Preferences",
    "Snapshot",
    "StoreUnavailableError",
    "copied",
    "count_outdated",
    "tile_origin",
]
Value = TypeVar("Value", bound=NamedTuple)


def copied(kind: type[Value], row: object, **given: Any) -> Value:
    """Make a named tuple from what is given, and from the row's attributes of the same names for the rest."""
    return kind._make(given[name] if name in given else getattr(row, name) for name in kind._fields)
