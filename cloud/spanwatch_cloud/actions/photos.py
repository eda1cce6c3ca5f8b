"""Give photos that wait for a bridge to one."""

from collections.abc import Iterable

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.ingest import frames, placing
from spanwatch_cloud.ingest.analysing import analyse_frame
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import FrameRow


def assign_photos(store: Store, by: Person, frame_ids: Iterable[int], bridge_id: str | None) -> int:
    """Give waiting photos a bridge, and return how many got one. With none named, their positions are tried again."""
    by.require("reviewer")
    assigned = 0
    for frame_id in frame_ids:
        with store.writing() as session:
            chosen = None if bridge_id is None else find_bridge(session, bridge_id).id
            if not (row := session.get(FrameRow, frame_id, with_for_update=True)) or row.bridge:
                continue
            bridge, row.unassigned = (chosen, None) if chosen else placing.bridge_at(session, row.device, row.position)
            if not bridge:
                continue
            row, assigned = frames.assign(session, row, bridge), assigned + 1
            record(session, by, f"gave the waiting photo {row.name} to {bridge}")
        analyse_frame(store, row.id)
    return assigned
