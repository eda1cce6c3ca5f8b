"""Which of a frame's sightings a new analysis may not replace."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import stored_measures
from spanwatch_cloud.findings.history import read_history
from spanwatch_cloud.findings.matching import cracks_in
from spanwatch_cloud.findings.record import read_records
from spanwatch_cloud.findings.standing import OUTGROWN, not_undone
from spanwatch_cloud.store.tables import IS_OPEN, AlertRow, EditRow, EntryRow, FindingRow, FrameRow, SightingRow
from spanwatch_cloud.vision.cracks import Crack
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.sightings import Sighting
from spanwatch_shared.arrays import Array


class ProtectedSightings:
    """Those of a rescored frame's findings that a person has dealt with, or that have an open alert."""

    def __init__(self, session: Session, frame: FrameRow) -> None:
        self._old = cracks_in(session, frame.id) if frame.rescored else []
        findings = {each.finding_id for each in self._old if each.finding_id}
        self._kept = protected_findings(session, findings) if findings else set()
        self._open = {each for each in self._kept if session.get_one(FindingRow, each).standing != "rejected"}

    def __bool__(self) -> bool:
        return bool(self._kept)

    @property
    def cracked(self) -> list[int]:
        """The tiles that count as cracked, whatever their score."""
        return [tile for each in self._old if each.finding_id in self._open for tile in each.tiles]

    def applied_to(self, cracks: list[Crack], scores: Array, marked: Collection[int]) -> list[Crack]:
        """Old and new sightings that share tiles stay or go together, so that no place is lost or counted twice."""
        if not self._kept:
            return cracks
        chosen: list[Crack] = []
        for old, new in _overlapping(self._old, cracks):
            chosen += new if self._gives_way(old, new, marked) else (as_crack(each, scores) for each in old)
        return sorted(chosen, key=lambda crack: crack.sighting.tiles)

    def _gives_way(self, old: list[SightingRow], new: list[Crack], marked: Collection[int]) -> bool:
        kept = self._kept.intersection(each.finding_id for each in old)
        before, now = tiles_in(old), tiles_in(crack.sighting for crack in new)
        if not kept or not (now - before).isdisjoint(marked):
            return True
        if len({each.pin for each in old if each.pin}) > 1:
            return False
        if kept.isdisjoint(self._open):
            return len(now) > OUTGROWN * len(before)
        shows_more = now > before or not all(each.verified for each in old)
        return len(kept) == 1 and shows_more and all(crack.sighting.verified for crack in new)


def with_spoken_for(session: Session, frame: FrameRow, cracks: list[Crack], scores: Array | None = None) -> list[Crack]:
    """Add the frame's stored sightings that no crack replaces, where a finding with entries would go with them."""
    taken, kept = tiles_in(crack.sighting for crack in cracks), []
    for old in cracks_in(session, frame.id) if frame.bridge else ():
        if taken.isdisjoint(old.tiles) and is_spoken_for(session, old):
            kept.append(as_crack(old, scores))
    return sorted(cracks + kept, key=lambda crack: crack.sighting.tiles)


def is_spoken_for(session: Session, old: SightingRow) -> bool:
    """Tell whether an entry was made on a sighting, or would be lost with it."""
    if not old.finding_id:
        return False
    history = read_history(session, old.finding_id)
    entries = not_undone(history.record.entries)
    on_it = any(each.frame_id == old.frame_id and set(each.tiles) & set(old.tiles) for each in entries)
    return on_it or (bool(entries) and all(each.frame_id == old.frame_id for each in history.sightings))


def marks_in(session: Session, frame: FrameRow) -> dict[int, EntryRow]:
    """Find, by tile, the entries in which a person has marked a crack that the model missed, without drawing it."""
    entries = not_undone(session.scalars(select(EntryRow).where(EntryRow.frame_id == frame.id)).all())
    marks = [entry for entry in entries if entry.on_tile and entry.kind == "crack"]
    return {entry.tiles[0]: entry for entry in marks if not session.get(EditRow, (entry.id, frame.id))}


def protected_findings(session: Session, finding_ids: set[str]) -> set[str]:
    """Keep those that a person has dealt with, or that have an open alert."""
    alerted = set(session.scalars(select(AlertRow.finding_id).where(AlertRow.finding_id.in_(finding_ids), IS_OPEN)))
    return {
        key for key, each in read_records(session, finding_ids).items() if key in alerted or not_undone(each.entries)
    }


def _overlapping(old: Sequence[SightingRow], new: Sequence[Crack]) -> Iterator[tuple[list[SightingRow], list[Crack]]]:
    sightings: list[SightingRow | Sighting] = [*old, *(crack.sighting for crack in new)]
    joined, first_in = DisjointSet(range(len(sightings))), dict[int, int]()
    for index, sighting in enumerate(sightings):
        for tile in sighting.tiles:
            joined.merge(index, first_in.setdefault(tile, index))
    for indices in joined.subsets():
        yield [old[i] for i in indices if i < len(old)], [new[i - len(old)] for i in indices if i >= len(old)]


def tiles_in(sightings: Iterable[SightingRow | Sighting]) -> set[int]:
    return {tile for each in sightings for tile in each.tiles}


def as_crack(row: SightingRow, scores: Array | None = None) -> Crack:
    """Read a stored sighting, with a new analysis's scores if there is one."""
    score = row.score if scores is None else round(float(scores[row.tiles].max()), 4)
    sighting = Sighting(tuple(row.tiles), row.box, score, row.verified)
    return Crack(sighting, Trace.unpack(row.trace), stored_measures(row.measures), row.method)
