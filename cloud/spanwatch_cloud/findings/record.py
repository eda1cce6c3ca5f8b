"""The record of a finding: people's entries, and which sightings each of them had seen.

An entry belongs to every finding whose numbers a sighting that it had seen is or was a member of. So no merge, split,
move, withdrawal or rescoring has to carry it along.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.standing import JUDGEMENTS, not_undone, repairs
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.tables import EntryRow, MemberRow, NumberRow, SeenRow, SightingRow


@dataclass(frozen=True)
class Record:
    numbers: Sequence[NumberRow]
    """Those that the finding holds, lowest first."""
    entries: Sequence[EntryRow]
    """Oldest first."""
    seen: Mapping[int, set[str]]
    """By entry, the ids of the sightings that it had seen."""
    covered: Mapping[int, set[int]]
    """By entry, the ids of the numbers that it spoke of. One that was merged in later is not among them."""
    repaired_later: EntryRow | None = None
    """In a record of the past, the first repair since."""

    @classmethod
    def read(cls, session: Session, finding_id: str) -> "Record":
        held = select(MemberRow.number_id).join(SightingRow, SightingRow.id == MemberRow.sighting_id)
        held = held.where(SightingRow.finding_id == finding_id, MemberRow.left_after.is_(None))
        numbers = session.scalars(select(NumberRow).where(NumberRow.id.in_(held)).order_by(NumberRow.number)).all()
        query = select(SeenRow.verdict_id, MemberRow.sighting_id, MemberRow.number_id, MemberRow.joined_after)
        query = query.join(MemberRow, MemberRow.sighting_id == SeenRow.sighting_id).join(EntryRow)
        # What is said of a photo after it was moved to another bridge is said there.
        said_here = MemberRow.left_after.is_(None) | (EntryRow.id <= MemberRow.left_after) | (EntryRow.kind == "undo")
        seen, covered = defaultdict(set), defaultdict(set)
        for row in session.execute(query.where(MemberRow.number_id.in_(each.id for each in numbers), said_here)):
            seen[row.verdict_id].add(row.sighting_id)
            if row.joined_after < row.verdict_id:
                covered[row.verdict_id].add(row.number_id)
        entries = (
            session.scalars(select(EntryRow).where(EntryRow.id.in_(seen)).order_by(EntryRow.id)).all() if seen else []
        )
        return cls(numbers, [each for each in entries if each.kind != "undo" or each.settles[0] in seen], seen, covered)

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


def note_seen(session: Session, entry: EntryRow, sighting_ids: Iterable[str]) -> None:
    session.flush()
    session.add_all(SeenRow(verdict_id=entry.id, sighting_id=each) for each in sighting_ids)


def pass_on(session: Session, sighting_id: str, successor_ids: Collection[str]) -> None:
    """Let the entries that had seen a sighting speak of those that take over its tiles."""
    entries = session.scalars(select(SeenRow.verdict_id).where(SeenRow.sighting_id == sighting_id)).all()
    if rows := [{"verdict_id": entry, "sighting_id": each} for entry in entries for each in successor_ids]:
        session.connection().execute(insert(session, SeenRow).on_conflict_do_nothing(), rows)
