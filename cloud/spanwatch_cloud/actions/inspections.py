"""Set the day of photos, join inspections, and withdraw unreadable files."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.corrections import frames_to_correct
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.findings import derive, wording
from spanwatch_cloud.ingest import flights, placing
from spanwatch_cloud.queries.inspections import inspection_names
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import (
    ElementRow,
    EntryRow,
    FrameRow,
    OverruleRow,
    SeenRow,
    SightingRow,
    UnreadableFileRow,
    now,
)
from spanwatch_shared.errors import SpanwatchError

EARLIEST_DAY = placing.EARLIEST_PHOTO.date()


def find_inspection(session: Session, bridge: str, asked: str) -> str:
    """Return the one inspection whose name is, or else starts with, the text."""
    known, asked = inspection_names(session, bridge), asked.strip().removesuffix(" (imported)")
    matching = [asked] if asked in known else [name for name in known if len(asked) >= 10 and name.startswith(asked)]
    if len(matching) != 1:
        problem = "several inspections" if matching else "no inspection"
        raise SpanwatchError(f"bridge {bridge} has {problem} {asked!r}; see `spanwatch inspection list`")
    return matching[0]


def photos_of(session: Session, bridge: str, inspection: str) -> list[int]:
    """Return the ids of an inspection's photos, withdrawn ones too."""
    return list(
        session.scalars(select(FrameRow.id).where(FrameRow.bridge == bridge, FrameRow.inspection == inspection))
    )


def set_day(session: Session, by: Person, frame_ids: Sequence[int], day: date) -> None:
    """Date photos of one bridge, which puts them in that day's inspection. Each keeps its time of day."""
    chosen = preferences(session)
    frames = frames_to_correct(session, by, frame_ids, f"set the day to {day} for")
    if not EARLIEST_DAY <= day <= now().astimezone(chosen.zone).date():
        raise SpanwatchError(f"the day must be between {EARLIEST_DAY} and today")
    for frame in frames:
        if frame.captured_at:
            clock = frame.captured_at.astimezone(chosen.zone).time()
            frame.captured_at = frame.taken_at = datetime.combine(day, clock, chosen.zone)
        else:
            frame.taken_at = datetime.combine(day, frame.taken_at.time() if frame.dated else time(12), UTC)
        frame.time_doubtful = False
    _put_in(session, frames, day.isoformat())


def join(session: Session, by: Person, frame_ids: Sequence[int], inspection: str) -> None:
    """Put photos in another inspection of their bridge. Their own times stay."""
    frames = frames_to_correct(session, by, frame_ids, f"put in the inspection of {wording.inspection(inspection)}")
    if inspection not in inspection_names(session, frames[0].bridge or ""):
        raise SpanwatchError(f"the inspection of {wording.inspection(inspection)} no longer has any photo")
    _put_in(session, frames, inspection)


def withdraw_unreadable(session: Session, by: Person, bridge_id: str, file_ids: Sequence[int]) -> int:
    """Stop listing unreadable files that were no photos of the bridge. Returns how many were listed."""
    by.require("reviewer")
    bridge = find_bridge(session, bridge_id).id
    query = select(UnreadableFileRow).where(UnreadableFileRow.bridge == bridge, UnreadableFileRow.id.in_(file_ids))
    files = session.scalars(query.where(~UnreadableFileRow.withdrawn)).all()
    for file in files:
        file.withdrawn = True
        record(session, by, f"withdrew the unreadable file {file.path} of {bridge}")
    derive.recount(session, bridge)
    return len(files)


def _put_in(session: Session, frames: Sequence[FrameRow], inspection: str) -> None:
    bridge = derive.lock_bridge(session, frames[0].bridge).id
    left: dict[str, list[int]] = {}
    for frame in frames:
        left.setdefault(frame.inspection, []).append(frame.id)
        frame.inspection, frame.inspection_corrected = inspection, True
    remaining = inspection_names(session, bridge)
    for old, frame_ids in left.items():
        _redate_verdicts(session, frame_ids, old, inspection)
        if old not in remaining:
            flights.rename_inspection(session, bridge, old, inspection)
        if not any(name[:10] == old[:10] for name in remaining):
            theirs = OverruleRow.element_id.in_(select(ElementRow.id).where(ElementRow.bridge == bridge))
            session.execute(update(OverruleRow).where(theirs, OverruleRow.day == old[:10]).values(day=inspection[:10]))
    if analysed := [frame for frame in frames if frame.analysed]:
        derive.rematch(session, analysed)


def _redate_verdicts(session: Session, frame_ids: Sequence[int], old: str, new: str) -> None:
    """A verdict takes in the inspections up to the last that its author saw, so it follows that one to an earlier day.

    It never follows to a later one, which would take in photos that were not seen. A repair's day is the person's own.
    """
    if new >= old:
        return
    sightings = select(SightingRow.id).where(SightingRow.frame_id.in_(frame_ids))
    theirs = EntryRow.id.in_(select(SeenRow.verdict_id).where(SeenRow.sighting_id.in_(sightings)))
    dated = update(EntryRow).where(EntryRow.as_of == old, EntryRow.kind != "repaired")
    session.execute(dated.where(theirs | EntryRow.frame_id.in_(frame_ids)).values(as_of=new))
