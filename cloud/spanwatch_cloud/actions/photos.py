"""Give photos that wait for a bridge to one."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.ingest import frames, placing
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_shared.console import count


def assign_photos(session: Session, by: Person, frame_ids: Iterable[int], bridge_id: str | None) -> int:
    """With no bridge, positions are tried again, since bridges may have got theirs. Returns how many were assigned."""
    by.require("reviewer")
    chosen, assigned = None if bridge_id is None else find_bridge(session, bridge_id).id, 0
    for frame_id in frame_ids:
        if not (row := session.get(FrameRow, frame_id, with_for_update=True)) or row.bridge:
            continue
        bridge, row.unassigned = (chosen, None) if chosen else placing.bridge_at(session, row.device, row.position)
        if bridge:
            frames.assign(session, row, bridge)
            assigned += 1
    if assigned:
        record(session, by, f"gave {count(assigned, 'waiting photo')} to {chosen or 'bridges by position'}")
    return assigned
