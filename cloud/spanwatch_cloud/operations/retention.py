"""Bound the store's growth.

Of an old frame with no sighting, the signatures, overview and evidence go. Its row stays, as the record that it was
inspected, and so do its audit tiles with their signatures. Frames with sightings or verdicts
are never touched; nor are frames that are unfinished or have unverified tiles.
"""

from datetime import timedelta

from sqlalchemy import delete, exists, select

from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import EvidenceRow, FrameDataRow, FrameRow, SightingRow, SurfaceRow, VerdictRow, now

_BATCH = 200  # workers get their turn between batches


def prune(store: Store, keep_days: int) -> int:
    """Returns how many frames lost their bulk."""
    cutoff = now() - timedelta(days=keep_days)
    old = (
        select(FrameRow.id)
        .join(FrameDataRow)
        .where(FrameRow.received_at < cutoff, FrameRow.complete, FrameRow.unverified == 0)
        .where(FrameRow.bridge.is_not(None))
        .where(FrameRow.unchanged_on.is_(None) | (FrameRow.unchanged_on < cutoff.date().isoformat()))
        .where(~exists().where(SightingRow.frame_id == FrameRow.id))
        .where(~exists().where(VerdictRow.frame_id == FrameRow.id))
        .order_by(FrameRow.id)
    )
    pruned, after = 0, 0
    while True:
        with store.reading() as session:
            candidates = session.scalars(old.where(FrameRow.id > after).limit(_BATCH)).all()
        if not candidates:
            return pruned
        with store.writing() as session:
            ids = session.scalars(old.where(FrameRow.id.in_(candidates)).with_for_update(of=FrameRow)).all()
            session.execute(delete(EvidenceRow).where(EvidenceRow.frame_id.in_(ids), ~EvidenceRow.audit))
            session.execute(delete(SurfaceRow).where(SurfaceRow.frame_id.in_(ids)))
            session.execute(delete(FrameDataRow).where(FrameDataRow.frame_id.in_(ids)))
        pruned, after = pruned + len(ids), candidates[-1]
