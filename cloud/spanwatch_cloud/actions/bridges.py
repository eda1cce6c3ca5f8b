"""The inventory."""

import difflib
import shlex

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name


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
    session.add(bridge)
    session.flush()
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
