"""Keep a bridge's findings true to its frames and to people's verdicts. The bridge's lock lets one do so at a time."""

from collections.abc import Collection, Iterable, Sequence

import msgspec
from sqlalchemy import Select, delete, exists, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.findings import crack_alerts, matching, numbering, ranking, record
from spanwatch_cloud.findings.grouping import regroup
from spanwatch_cloud.findings.history import History
from spanwatch_cloud.findings.summary import set_state, summarise
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import (
    AlertRow,
    BridgeRow,
    FindingRow,
    FrameRow,
    KeypointsRow,
    MatchRow,
    SightingRow,
    StaleRow,
)
from spanwatch_cloud.vision.registration import Keypoints
from spanwatch_cloud.vision.tracing import Crack

_STALE_AT_ONCE = 100


def lock_bridge(session: Session, bridge_id: str | None) -> BridgeRow:
    session.flush()
    return session.get_one(BridgeRow, bridge_id, with_for_update={"key_share": True}, populate_existing=True)


def replace_sightings(session: Session, frame: FrameRow, cracks: Sequence[Crack], surface: Keypoints | None) -> None:
    """Store a frame's sightings. Pins, numbers and entries pass from the old ones to those that share their tiles."""
    bridge = lock_bridge(session, frame.bridge)
    frame.mostly_skipped = ranking.is_mostly_skipped(frame.skipped)
    old = {row.id: row for row in matching.sightings_in(session, frame.id)}
    old_tiles = {row: set(row.tiles) for row in old.values()}
    others, loosened = unlink(session, [frame]) if old else ([], set())
    rows = [_store(session, frame, crack, old) for crack in cracks]
    if surface:
        session.merge(KeypointsRow(frame_id=frame.id, points=surface.pack()))
    for before, tiles in old_tiles.items():
        shared = {row: len(tiles.intersection(row.tiles)) for row in rows if not tiles.isdisjoint(row.tiles)}
        record.pass_on(session, before.id, [row.id for row in shared if row is not before])
        if before not in rows:
            if successor := max(shared, key=shared.__getitem__, default=None):
                successor.pin, successor.finding_id = (
                    successor.pin or before.pin,
                    successor.finding_id or before.finding_id,
                )
                numbering.pass_on(session, before.id, successor.id)
            numbering.leave(session, [before.id])
            session.delete(before)
    session.flush()
    relink(session, bridge, [frame, *others], loosened, "its photo no longer shows a crack there")


def unlink(session: Session, frames: Sequence[FrameRow]) -> tuple[list[FrameRow], set[str]]:
    """Forget frames' matches. Returns the other frames that were tied to them, which must be matched anew, and the
    findings that may come apart.
    """
    ids = [frame.id for frame in frames]
    own = select(SightingRow.id).where(SightingRow.frame_id.in_(ids))
    theirs = MatchRow.one.in_(own) | MatchRow.other.in_(own)
    tied = select(SightingRow.frame_id).where(
        SightingRow.id.in_(select(MatchRow.one).where(theirs).union(select(MatchRow.other).where(theirs)))
        | SightingRow.missed_in.in_(ids)
    )
    others = list(session.scalars(select(FrameRow).where(FrameRow.id.in_(tied), FrameRow.id.not_in(ids))))
    left = set(filter(None, session.scalars(select(SightingRow.finding_id).where(SightingRow.frame_id.in_(ids)))))
    session.execute(delete(MatchRow).where(theirs))
    session.execute(update(SightingRow).where(SightingRow.missed_in.in_(ids)).values(missed_in=None))
    session.execute(update(SightingRow).where(SightingRow.frame_id.in_(ids)).values(missed_in=None))
    return others, left


def rematch(session: Session, frames: Sequence[FrameRow]) -> None:
    """Match frames of one bridge anew, after they were withdrawn, brought back or given another time."""
    bridge = lock_bridge(session, frames[0].bridge)
    others, left = unlink(session, frames)
    _detach(session, [frame for frame in frames if frame.withdrawn])
    _settle(session, bridge, [*frames, *others], left, "its photos were withdrawn")


def take_out(session: Session, frames: Sequence[FrameRow], target: str) -> None:
    """Take frames from their bridge to another, where they must then be matched."""
    source = frames[0].bridge or ""
    bridges = {each: lock_bridge(session, each) for each in sorted((source, target))}
    others, left = unlink(session, frames)
    _detach(session, frames)
    for frame in frames:
        frame.bridge = target
    _settle(session, bridges[source], others, left, f"its photos were moved to {bridges[target].name}")


def _detach(session: Session, frames: Sequence[FrameRow]) -> None:
    leaving = session.scalars(select(SightingRow).where(SightingRow.frame_id.in_(each.id for each in frames))).all()
    numbering.leave(session, [each.id for each in leaving])
    for sighting in leaving:
        sighting.finding_id = None


def _settle(
    session: Session, bridge: BridgeRow, frames: Iterable[FrameRow], emptied: Collection[str], cause: str
) -> None:
    relink(session, bridge, frames, emptied, cause)
    recount(session, bridge.id)


def recount(session: Session, bridge_id: str) -> None:
    """Work out again when a bridge was last inspected, and its rank."""
    ranking.find_last_inspection(session, bridge := lock_bridge(session, bridge_id))
    ranking.rank_bridge(session, bridge)


def relink(
    session: Session, bridge: BridgeRow, frames: Iterable[FrameRow], emptied: Collection[str], cause: str
) -> None:
    """Match frames with the others of their bridge, and work out again each finding that this touches.

    `cause` says why a finding that is left with no sighting has gone.
    """
    loose, was_inspected = set[str](), bool(bridge.inspected_on)
    for frame in (each for each in frames if not each.withdrawn):
        ranking.count_frame(session, bridge, frame)
        if frame.unusable:
            continue
        own = {sighting.id for sighting in matching.sightings_in(session, frame.id)}
        touched = matching.match_frame(session, frame) if own or bridge.numbered else set()
        matching.look_ahead(session, frame)
        loose |= own | touched
    if loose or emptied:
        findings, before = regroup(session, bridge, loose, emptied)
        refresh(session, bridge, [finding.id for finding in findings])
        crack_alerts.close_abandoned(session, bridge, before, cause)
    elif was_inspected != bool(bridge.inspected_on):
        ranking.rank_bridge(session, bridge)


def refresh(session: Session, bridge: BridgeRow, finding_ids: Collection[str]) -> None:
    """Work out these findings' figures and alerts, and then the bridge's totals. The bridge must be locked."""
    chosen = preferences(session)
    query = select(FindingRow).where(FindingRow.bridge == bridge.id).order_by(FindingRow.number)
    for finding in session.scalars(query.where(FindingRow.id.in_(finding_ids))).all():
        standing = summarise(finding, history := History(session, finding.id), chosen.limits)
        crack_alerts.raise_alerts(session, bridge, finding, history.record, standing, chosen)
        crack_alerts.update_alerts(session, bridge, finding, history.record, chosen)
    ranking.rank_bridge(session, bridge)


def refresh_stale(store: Store) -> None:
    """Work out what a migration has left stale. Each batch is committed, so it can be stopped and taken up again."""
    while True:
        with store.reading() as session:
            if not (bridge_id := session.scalar(select(StaleRow.bridge).limit(1))):
                return
        with store.writing() as session:
            bridge = lock_bridge(session, bridge_id)
            rows = session.scalars(select(StaleRow).where(StaleRow.bridge == bridge.id).limit(_STALE_AT_ONCE)).all()
            if any(row.finding_id is None for row in rows):
                ranking.find_last_inspection(session, bridge)
            refresh(session, bridge, [row.finding_id for row in rows if row.finding_id])
            session.execute(delete(StaleRow).where(StaleRow.id.in_(row.id for row in rows)))


def restate(session: Session, bridge: BridgeRow) -> None:
    """Apply changed preferences to a bridge's states and alerts. That is no event, so it raises no alert."""
    chosen, own = preferences(session), select(FindingRow).where(FindingRow.bridge == bridge.id)
    for finding in session.scalars(own.where(FindingRow.material.is_not(None))).all():
        set_state(finding, chosen.limits)
    for finding in session.scalars(own.where(exists().where(AlertRow.finding_id == FindingRow.id))).all():
        crack_alerts.update_alerts(session, bridge, finding, record.Record.read(session, finding.id), chosen)
    ranking.rank_bridge(session, bridge)


def refresh_frames(
    session: Session, bridge_id: str | None, frame_ids: Collection[int] | Select[int], recount: bool = True
) -> None:
    """After a change to frames' scale, place or time that leaves their matches as they are."""
    if bridge_id:
        bridge = lock_bridge(session, bridge_id)
        if recount:
            ranking.find_last_inspection(session, bridge)
        theirs = SightingRow.frame_id.in_(frame_ids) | SightingRow.missed_in.in_(frame_ids)
        refresh(session, bridge, set(filter(None, session.scalars(select(SightingRow.finding_id).where(theirs)))))


def note_unchanged(session: Session, frame: FrameRow) -> None:
    if frame.bridge and frame.derived:
        ranking.count_frame(session, lock_bridge(session, frame.bridge), frame)
        refresh_frames(session, frame.bridge, [frame.id], recount=False)


def _store(session: Session, frame: FrameRow, crack: Crack, old: dict[str, SightingRow]) -> SightingRow:
    sighting = crack.sighting
    row = next((row for row in old.values() if row.tiles[0] == sighting.tiles[0]), None)
    if not row:
        key = _sighting_id(session, frame, sighting.tiles[0])
        row = SightingRow(id=key, frame=frame)
    row.x, row.y, row.width, row.height = sighting.box
    row.tiles, row.score, row.verified = list(sighting.tiles), sighting.score, sighting.verified
    row.method, row.trace = crack.method, crack.trace.pack()
    row.measures = msgspec.json.decode(msgspec.json.encode(crack.measures or {}, enc_hook=float))
    session.add(row)
    return row


def _sighting_id(session: Session, frame: FrameRow, first_tile: int) -> str:
    """From the content alone, so that it is the same whenever and however the photo arrives."""
    candidates = numbering.short_ids(frame.sha256 + first_tile.to_bytes(2) + (frame.bridge or "").encode())
    # One is taken only if the same photo was here before, and has been moved to another bridge.
    return next(each for each in candidates if not session.get(SightingRow, each))
