"""The record of a finding: people's entries, and which sightings each of them had seen.

An entry belongs to every finding whose numbers a sighting that it had seen is or was a member of. So no merge, split,
move, withdrawal or rescoring has to carry it along.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.standing import JUDGEMENTS, not_undone, repairs
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.tables import EditRow, EntryRow, MemberRow, NumberRow, SeenRow, SightingRow


@dataclass(frozen=True)
class Record:
    numbers: list[NumberRow]
    """Those that the finding holds, lowest first."""
    entries: list[EntryRow]
    """Oldest first."""
    seen: Mapping[int, set[str]]
    """By entry, the ids of the sightings that it had seen."""
    covered: Mapping[int, set[int]]
    """By entry, the ids of the numbers that it spoke of. One that was merged in later is not among them."""
    repaired_later: EntryRow | None = None
    """In a record of the past, the first repair since."""

    def seen_by(self, entries: Iterable[EntryRow]) -> set[str]:
        return {sighting_id for entry in entries for sighting_id in self.seen[entry.id]}

    def is_covered_by(self, entries: Iterable[EntryRow]) -> bool:
        """Tell whether the entries speak of every finding that was merged into this one."""
        covered = {number_id for entry in entries for number_id in self.covered[entry.id]}
        return len(self.numbers) < 2 or covered >= {each.id for each in self.numbers}

    def until(self, inspection: str) -> "Record":
        """Keep the entries that hold for the crack as it was then.

        Whether it is a crack at all does not depend on when that was said. A rating, a reading or a note does.
        """
        repair = next((each for each in repairs(self.entries) if (each.as_of or "") > inspection), None)

        def holds(entry: EntryRow) -> bool:
            if entry.kind in JUDGEMENTS:
                return not repair or entry.id < repair.id
            return (entry.as_of or "") <= inspection

        return replace(self, entries=list(filter(holds, not_undone(self.entries))), repaired_later=repair)


def read_records(session: Session, finding_ids: Collection[str]) -> dict[str, Record]:
    """Read the records of these findings."""
    held = select(MemberRow.number_id, SightingRow.finding_id).join(
        SightingRow, SightingRow.id == MemberRow.sighting_id
    )
    held = held.where(SightingRow.finding_id.in_(finding_ids), MemberRow.left_after.is_(None)).distinct()
    records = {each: Record([], [], defaultdict(set), defaultdict(set)) for each in finding_ids}
    holders = {row.number_id: records[row.finding_id] for row in session.execute(held)}
    for number in session.scalars(select(NumberRow).where(NumberRow.id.in_(holders)).order_by(NumberRow.number)):
        holders[number.id].numbers.append(number)
    query = select(EntryRow, MemberRow.sighting_id, MemberRow.number_id, MemberRow.joined_after)
    query = query.join_from(EntryRow, SeenRow).join(MemberRow, MemberRow.sighting_id == SeenRow.sighting_id)
    # What is said of a photo after it was moved to another bridge is said there.
    said_here = MemberRow.left_after.is_(None) | (EntryRow.id <= MemberRow.left_after) | (EntryRow.kind == "undo")
    query = query.where(MemberRow.number_id.in_(holders), said_here).order_by(EntryRow.id)
    for entry, sighting_id, number_id, joined_after in session.execute(query):
        record = holders[number_id]
        if entry.id not in record.seen and (entry.kind != "undo" or entry.settles[0] in record.seen):
            record.entries.append(entry)
        record.seen[entry.id].add(sighting_id)
        if joined_after < entry.id:
            record.covered[entry.id].add(number_id)
    return records


def note_seen(session: Session, entry: EntryRow, sighting_ids: Iterable[str]) -> None:
    """Record that an entry speaks of these sightings."""
    session.flush()
    if rows := [{"verdict_id": entry.id, "sighting_id": each} for each in sighting_ids]:
        session.connection().execute(insert(session, SeenRow).on_conflict_do_nothing(), rows)


def pass_on(session: Session, sighting_id: str, successor_ids: Collection[str]) -> None:
    """Let the entries that had seen a sighting speak of those that take over its tiles."""
    query = select(EntryRow).join(SeenRow).where(SeenRow.sighting_id == sighting_id)
    for entry in session.scalars(query).all() if successor_ids else ():
        note_seen(session, entry, successor_ids)


def drawn_on(session: Session, frame_id: int) -> dict[EntryRow, EditRow]:
    """Read the edits and outlines of a frame that are not undone, oldest first."""
    if not (rows := {each.verdict_id: each for each in session.scalars(select(EditRow).filter_by(frame_id=frame_id))}):
        return {}
    # An entry is undone on the frame on which it was made, which for a cut may be another.
    made_on = select(EntryRow.frame_id).where(EntryRow.id.in_(rows)).correlate(None)
    entries = session.scalars(select(EntryRow).where(EntryRow.frame_id.in_(made_on)).order_by(EntryRow.id)).all()
    return {entry: rows[entry.id] for entry in not_undone(entries) if entry.id in rows}
