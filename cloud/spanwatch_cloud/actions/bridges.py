"""The inventory."""

import difflib
import shlex
from itertools import islice
from typing import BinaryIO

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.inventory.entries import Entry
from spanwatch_cloud.inventory.reading import Report, read_inventory
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name, fold
from spanwatch_shared.pictures.photos import printable

_BRIDGES_AT_ONCE = 1000


def add_bridge(
    session: Session, by: Person, bridge_id: str, name: str | None = None, position: tuple[float, float] | None = None
) -> BridgeRow:
    """A bridge that exists keeps its findings, and takes whatever is given."""
    by.require("admin")
    bridge_id = clean_name(bridge_id)
    bridge = session.get(BridgeRow, bridge_id) or BridgeRow(id=bridge_id, name=bridge_id)
    if name is not None:
        bridge.name = clean_name(name, limit=200)
    if position:
        if not (abs(position[0]) <= 90 and abs(position[1]) <= 180):
            raise SpanwatchError(f"{position[0]}, {position[1]} is not a latitude and a longitude in degrees")
        bridge.latitude, bridge.longitude = position
    bridge.search = fold(f"{bridge.id} {bridge.name}")
    session.add(bridge)
    record(session, by, f"added or changed bridge {bridge_id}")
    session.flush()
    return bridge


def import_bridges(
    store: Store, by: Person, name: str, file: BinaryIO, on_error: Report, on_warning: Report
) -> tuple[int, int]:
    """Returns how many were added, and how many were known. What the file does not say is left alone.

    It commits in batches, so that workers are not held up. If it fails midway it can simply be run again.
    """
    by.require("admin")
    entries, added, known = read_inventory(name, file, on_error, on_warning), 0, 0
    while batch := list(islice(entries, _BRIDGES_AT_ONCE)):
        with store.writing() as session:
            held = {
                row.id: row for row in session.scalars(select(BridgeRow).where(BridgeRow.id.in_(e.id for e in batch)))
            }
            for entry in batch:
                session.add(_updated(held.get(entry.id) or BridgeRow(id=entry.id, name=entry.id, facts={}), entry))
        added, known = added + len(batch) - len(held), known + len(held)
    with store.writing() as session:
        record(session, by, f"imported {added + known:,} bridges from {printable(name)}")
    return added, known


def _updated(bridge: BridgeRow, entry: Entry) -> BridgeRow:
    """The main span's material is only shown: a deck on prestressed girders is not prestressed itself."""
    bridge.name, bridge.spans = entry.name or bridge.name, entry.spans or bridge.spans
    bridge.search = fold(f"{bridge.id} {bridge.name}")
    bridge.length_m = entry.length_m or bridge.length_m
    bridge.latitude, bridge.longitude = entry.position or (bridge.latitude, bridge.longitude)
    bridge.facts = bridge.facts | ({"Main span's concrete": entry.material} if entry.material else {}) | entry.facts
    return bridge


def find_bridge(session: Session, bridge_id: str) -> BridgeRow:
    """An unknown id is an error: a slip of the finger must not file cracks under a new bridge."""
    if bridge := session.get(BridgeRow, bridge_id := clean_name(bridge_id)):
        return bridge
    known = {each.casefold(): each for each in session.scalars(select(BridgeRow.id))}
    near = difflib.get_close_matches(bridge_id.casefold(), known, n=1)
    hint = f"did you mean {known[near[0]]}? Otherwise " if near else ""
    raise SpanwatchError(
        f"there is no bridge {bridge_id}; {hint}add it with: spanwatch bridge add {shlex.quote(bridge_id)}"
    )
