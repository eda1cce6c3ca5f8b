"""Measure stored sightings again from their stored pixels, once an upgrade has brought a better method.

Each keeps its id, its tiles and its matches, so every finding keeps its number and entries.
"""

import logging
from collections.abc import Callable

from sqlalchemy import insert, literal, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.derive import lock_bridge, refresh_stale
from spanwatch_cloud.findings.matching import cracks_in
from spanwatch_cloud.findings.replacing import trace_values
from spanwatch_cloud.findings.settling import count_unplaced, settle_surfaces
from spanwatch_cloud.ingest.edits import claimed_tiles
from spanwatch_cloud.ingest.evidence import stored_frame
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.tables import AlertRow, FindingRow, FrameRow, SightingRow, StaleRow
from spanwatch_cloud.store.upgrades import IS_OLD
from spanwatch_cloud.vision.cracks import retrace
from spanwatch_cloud.vision.measuring.measures import measure
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.tracing import find_candidates

log = logging.getLogger(__name__)

_AT_ONCE = 200  # photos, which is about as long as a command may keep a person waiting
_UNCONFIRMED = ("new", "unsure", "rejected")
# The newest first: a photo that still has its old width must not look worse than an earlier one that has not.
_OLD_FRAMES = (
    select(FrameRow.id, FrameRow.bridge)
    .where(FrameRow.id.in_(select(SightingRow.frame_id).where(IS_OLD)))
    .order_by(FrameRow.bridge, FrameRow.inspection.desc(), FrameRow.id)
)


def finish_upgrade(store: Store) -> None:
    """Bring findings up to date with this release. With many photos, that is left to `serve`."""
    with store.reading() as session:
        left = session.scalars(_OLD_FRAMES.order_by(None).limit(_AT_ONCE + 1)).all()
        unplaced = count_unplaced(session, _AT_ONCE + 1)
    if len(left) > _AT_ONCE:
        log.warning("some widths are still an earlier release's: `serve` or `model rescore` measures them again")
    elif left:
        log.info("measuring the stored findings again, with this release's method")
        remeasure(store)
    if unplaced > _AT_ONCE:
        log.warning("some photos are not on the maps yet: `serve`, `map` or `model rescore` places them")
    elif unplaced:
        settle_surfaces(store)
    refresh_stale(store)


def remeasure(
    store: Store, on_progress: Callable[[str, float], None] = lambda *_: None, stopped: Callable[[], bool] = bool
) -> None:
    """Measure every such sighting again. It can be stopped at any time, and then goes on where it was."""
    with store.reading() as session:
        frames = session.execute(_OLD_FRAMES).all()
    for done, (frame_id, bridge) in enumerate(frames):
        if stopped():
            return
        on_progress("measuring findings again", done / len(frames))
        with store.reading() as session:
            values = {name: trace_values(each, measure(each)) for name, each in _traces(session, frame_id).items()}
        is_last = done + 1 == len(frames) or frames[done + 1].bridge != bridge
        with store.writing() as session:
            row = session.get(FrameRow, frame_id, with_for_update={"key_share": True})
            locked = lock_bridge(session, row.bridge) if row else None
            for name, measured in values.items():
                session.execute(update(SightingRow).where(SightingRow.id == name, IS_OLD).values(measured))
            if locked and (is_last or locked.id != bridge):
                _leave_stale(session, locked.id)
        if is_last:
            refresh_stale(store)


def _traces(session: Session, frame_id: int) -> dict[str, Trace]:
    if not (sightings := cracks_in(session, frame_id)):
        return {}
    frame = stored_frame(row := sightings[0].frame)
    evidence = {each.tile: each.jpeg for each in evidence_of(session, row)}
    confirmed = select(SightingRow.tiles).join(FindingRow).filter(FindingRow.standing.not_in(_UNCONFIRMED))
    marked = {
        tile
        for tiles in session.scalars(confirmed.where(SightingRow.frame_id == row.id, SightingRow.area.is_(None)))
        for tile in tiles
    }
    candidates = find_candidates(mosaic := frame.mosaic(evidence), evidence, frame.coarse, marked)
    drawn = {each.id: Trace.unpack(each.trace) for each in sightings if claimed_tiles(row).intersection(each.tiles)}
    return retrace(mosaic, candidates, {each.id: each.tiles for each in sightings}) | drawn


def _leave_stale(session: Session, bridge: str) -> None:
    findings = select(literal(bridge), FindingRow.id).where(FindingRow.bridge == bridge)
    session.execute(insert(StaleRow).from_select(["bridge", "finding_id"], findings))
    alerts = update(AlertRow).where(AlertRow.bridge == bridge, AlertRow.finding_id.is_not(None))
    session.execute(alerts.where(AlertRow.closed_at.is_(None)).values(remeasured=True))
