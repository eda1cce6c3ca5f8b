"""Store a frame's sightings, and derive findings from them. Each sighting is one finding."""

import base64
import hashlib

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.detection.sightings import Sighting
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, FrameRow, SightingRow


def replace_sightings(session: Session, frame: FrameRow, sightings: list[Sighting]) -> None:
    """Rows that are found again are kept, with their ids."""
    old = {row.id: row for row in session.scalars(select(SightingRow).where(SightingRow.frame_id == frame.id))}
    if not old and not sightings:
        return
    # A bridge's findings are derived by one worker at a time.
    session.execute(select(BridgeRow.id).where(BridgeRow.id == frame.bridge).with_for_update(key_share=True))
    for sighting in sightings:
        key = _sighting_id(frame, sighting)
        if row := old.pop(key, None):
            finding = session.get_one(FindingRow, row.finding_id)
        else:
            row = SightingRow(id=key, frame_id=frame.id)
            finding = FindingRow(id=key, bridge=frame.bridge, sightings=[row])
        row.x, row.y, row.width, row.height = sighting.box
        row.tiles, row.score, row.verified = list(sighting.tiles), sighting.score, sighting.verified
        finding.tiles, finding.score, finding.verified = len(sighting.tiles), sighting.score, sighting.verified
        session.add(finding)
    for row in old.values():
        session.delete(session.get_one(FindingRow, row.finding_id))


def _sighting_id(frame: FrameRow, sighting: Sighting) -> str:
    """From the content alone, so that it is the same whenever and however the photo arrives."""
    digest = hashlib.sha256(frame.sha256 + sighting.tiles[0].to_bytes(2) + (frame.bridge or "").encode()).digest()
    return base64.b32encode(digest).decode().lower()[:12]
