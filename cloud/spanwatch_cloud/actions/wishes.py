"""Ask a device for more pixels."""

from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.store.tables import FrameRow, SightingRow
from spanwatch_shared.errors import SpanwatchError


def ask_for_surroundings(session: Session, by: Person, sighting_id: str) -> int:
    """Wish for the tiles that touch a sighting, and return how many are new. They change its picture, not its score.

    The wish rides on the answer to the device's next heartbeat.
    """
    by.require("reviewer")
    sighting = session.get_one(SightingRow, sighting_id)
    frame = session.get_one(FrameRow, sighting.frame_id, with_for_update=True)
    if not frame.device:
        raise SpanwatchError("this photo was imported, so no device holds it")
    rows, columns = frame.grid.shape
    around = {
        row * columns + column
        for tile in sighting.tiles
        for row in range(max(0, tile // columns - 1), min(rows, tile // columns + 2))
        for column in range(max(0, tile % columns - 1), min(columns, tile % columns + 2))
    }
    if new := sorted(around.difference(frame.wanted)):
        frame.wanted, frame.complete = frame.wanted + new, False
    return len(new)
