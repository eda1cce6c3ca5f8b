"""People's entries as pages make them, with plain values as results."""

from collections.abc import Callable
from typing import Any

from sqlalchemy.orm import Session

from spanwatch_cloud.actions import tiles, verdicts
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.findings.staleness import Snapshot, changes_since
from spanwatch_cloud.queries.findings import Finding, as_finding
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.findings import find_finding, numbered
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import EntryRow


def enter(
    session: Session, by: Person, shown: Snapshot, action: Callable[..., EntryRow], *arguments: Any
) -> tuple[int, list[str], Finding]:
    """Make an entry by one of `verdicts`. Returns its id, what changed since the snapshot, and the finding now."""
    changes, entry = changes_since(session, shown, by.name), action(session, by, shown, *arguments)
    return entry.id, changes, as_finding(session, find_finding(session, shown.finding_id), preferences(session))


def merge(session: Session, by: Person, finding: Finding, other: str | int) -> Finding:
    """Merge a finding with another, which is given by its id or its number."""
    other = numbered(session, finding.bridge, other).id if isinstance(other, int) else other
    return as_finding(session, verdicts.merge(session, by, [finding.id, other]), preferences(session))


def split(session: Session, by: Person, sighting_ids: list[str]) -> Finding:
    return as_finding(session, verdicts.split(session, by, sighting_ids), preferences(session))


def mark_crack(store: Store, by: Person, frame_id: int, tile: int) -> Finding:
    """Mark a crack that the model missed, and return the finding that it makes or joins."""
    tiles.record_tile_verdict(store, by, frame_id, tile, "crack")
    with store.reading() as session:
        marked = next((each.id for each in sightings_in(session, frame_id) if tile in each.tiles), "")
        return as_finding(session, find_finding(session, marked), preferences(session))
