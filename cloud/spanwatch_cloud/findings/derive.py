"""Keep a bridge's findings true to its frames and to people's verdicts. The bridge's lock lets one do so at a time."""

import base64
import hashlib
from collections.abc import Collection, Iterable, Sequence

import msgspec
from sqlalchemy import Select, delete, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.alerts.raising import alert_on_finding
from spanwatch_cloud.detection.tracing import Crack
from spanwatch_cloud.findings import inheritance, matching, ranking
from spanwatch_cloud.findings.grouping import regroup
from spanwatch_cloud.findings.summary import last_day, set_state, summarise
from spanwatch_cloud.findings.surface import Surface
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import (
    BridgeRow,
    FindingRow,
    FrameRow,
    HeirRow,
    MatchRow,
    SightingRow,
    SurfaceRow,
)


def lock_bridge(session: Session, bridge_id: str | None) -> BridgeRow:
    session.flush()
    return session.get_one(BridgeRow, bridge_id, with_for_update={"key_share": True}, populate_existing=True)


def replace_sightings(session: Session, frame: FrameRow, cracks: Sequence[Crack], surface: Surface | None) -> None:
    bridge = lock_bridge(session, frame.bridge)
    old = {row.id: row for row in matching.sightings_in(session, frame.id)}
    loosened = unlink(session, [frame]) if old else ([], set())
    rows = [_store(session, frame, crack, old) for crack in cracks]
    if surface:
        session.merge(SurfaceRow(frame_id=frame.id, points=surface.pack()))
    inheritance.succeed(session, frame, old.values(), rows)
    relink(session, bridge, [frame, *loosened[0]], loosened[1])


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
    leaving = [frame.id for frame in frames if frame.withdrawn]
    for sighting in session.scalars(select(SightingRow).where(SightingRow.frame_id.in_(leaving))).all():
        inheritance.leave_to_another_frame(session, sighting, leaving)
        sighting.finding_id = None
    return others, left


def rematch(session: Session, frames: Sequence[FrameRow]) -> None:
    """After frames of one bridge were withdrawn, brought back or given another time."""
    bridge = lock_bridge(session, frames[0].bridge)
    others, left = unlink(session, frames)
    ranking.find_last_inspection(session, bridge)
    relink(session, bridge, [*frames, *others], left)
    ranking.rank_bridge(session, bridge)  # whether it was ever inspected may have changed, with no finding touched


def relink(session: Session, bridge: BridgeRow, frames: Iterable[FrameRow], emptied: Collection[str] = ()) -> None:
    """Match frames with the others of their bridge, and work out again each finding that this touches."""
    loose, inspected_before = set[str](), bridge.inspected_on
    for frame in (each for each in frames if not each.withdrawn):
        _count_as_inspection(bridge, frame)
        if frame.unusable:
            continue
        own = {sighting.id for sighting in matching.sightings_in(session, frame.id)}
        touched = matching.match_frame(session, frame) if own or bridge.numbered else set()
        matching.look_ahead(session, frame)
        loose |= own | touched
    if loose or emptied:
        refresh(session, bridge, [finding.id for finding in regroup(session, bridge, loose, emptied)])
    elif not inspected_before:
        ranking.rank_bridge(session, bridge)


def refresh(session: Session, bridge: BridgeRow, finding_ids: Collection[str]) -> None:
    """These findings' figures, and then the bridge's. The bridge must be locked."""
    chosen = preferences(session)
    query = select(FindingRow).where(FindingRow.bridge == bridge.id).order_by(FindingRow.number)
    for finding in session.scalars(query.where(FindingRow.id.in_(finding_ids))).all():
        alert_on_finding(session, bridge, finding, summarise(session, finding, chosen.limits), chosen)
    ranking.rank_bridge(session, bridge)


def restate(session: Session, bridge: BridgeRow) -> None:
    """After the limits of the condition states have changed. That is no event, so it raises no alert."""
    limits = preferences(session).limits
    for finding in session.scalars(
        select(FindingRow).where(FindingRow.bridge == bridge.id, FindingRow.material.is_not(None))
    ).all():
        set_state(finding, limits)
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
        _count_as_inspection(lock_bridge(session, frame.bridge), frame)
        refresh_frames(session, frame.bridge, [frame.id], recount=False)


def _count_as_inspection(bridge: BridgeRow, frame: FrameRow) -> None:
    bridge.photographed_on = max(bridge.photographed_on or "", last_day(frame)[:10])
    if ranking.is_inspection(frame):
        bridge.inspected_on = max(bridge.inspected_on or "", last_day(frame)[:10])


def _store(session: Session, frame: FrameRow, crack: Crack, old: dict[str, SightingRow]) -> SightingRow:
    sighting = crack.sighting
    row = next((row for row in old.values() if row.tiles[0] == sighting.tiles[0]), None)
    if not row:
        key = _sighting_id(session, frame, sighting.tiles[0])
        former = session.get(HeirRow, key)
        row = SightingRow(id=key, frame=frame, first_number=former.number if former else None)
    row.x, row.y, row.width, row.height = sighting.box
    row.tiles, row.score, row.verified = list(sighting.tiles), sighting.score, sighting.verified
    row.method, row.trace = crack.method, crack.trace.pack()
    row.measures = msgspec.json.decode(msgspec.json.encode(crack.measures or {}, enc_hook=float))
    session.add(row)
    return row


def _sighting_id(session: Session, frame: FrameRow, first_tile: int) -> str:
    """From the content alone, so that it is the same whenever and however the photo arrives."""
    digest = frame.sha256 + first_tile.to_bytes(2) + (frame.bridge or "").encode()
    while True:
        digest = hashlib.sha256(digest).digest()
        # It is taken only if the same photo was here before, and has been moved to another bridge.
        if not session.get(SightingRow, key := base64.b32encode(digest).decode().lower()[:12]):
            return key
