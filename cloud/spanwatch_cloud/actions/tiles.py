"""What a person may do about single tiles: judge one that the model passed over, or ask for its pixels."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from spanwatch_cloud.actions import verdicts
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.findings.record import note_seen
from spanwatch_cloud.findings.standing import JUDGEMENTS
from spanwatch_cloud.ingest.evidence import derive_again
from spanwatch_cloud.store.tables import EntryRow, EvidenceRow, FindingRow, FrameRow, SightingRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.quality import Skip


def record_tile_verdict(session: Session, by: Person, frame_id: int, tile: int, kind: str) -> EntryRow:
    """A crack becomes a sighting, confirmed. If its pixels are not here, the device is asked for them."""
    frame = _frame(session, by, frame_id)
    if kind not in JUDGEMENTS[:3] or not 0 <= tile < len(frame.grid):
        raise SpanwatchError("there is no such tile or verdict")
    if frame.skipped[tile : tile + 1] == bytes([Skip.MASKED]):
        raise SpanwatchError("that place is masked")
    if any(tile in sighting.tiles for sighting in sightings_in(session, frame.id)):
        raise SpanwatchError("that place is part of a finding already; give your verdict there")
    place = {"frame_id": frame.id, "tiles": [tile], "model_id": frame.model_id, "as_of": frame.inspection}
    session.add(verdict := EntryRow(**place, kind=kind, on_tile=True, by=by.name, at=now()))
    _set_audited(session, frame, tile, kind)
    if kind == "crack":
        derive_again(session, frame)
        note_seen(session, verdict, (each.id for each in sightings_in(session, frame.id) if tile in each.tiles))
        verdict.text = "missed by the model"
        derive.refresh_frames(session, frame.bridge, [frame.id], recount=False)
        if frame.device:
            _wish(frame, [tile])
    return verdict


def mark_crack(session: Session, by: Person, frame_id: int, tile: int) -> FindingRow:
    """Mark a crack that the model missed, and return the finding that it makes or joins."""
    record_tile_verdict(session, by, frame_id, tile, "crack")
    sighting = next(each for each in sightings_in(session, frame_id) if tile in each.tiles)
    return session.get_one(FindingRow, sighting.finding_id)


def undo(session: Session, by: Person, verdict_id: int) -> None:
    """Undo an entry on a tile or on a finding. A marked crack goes, unless other entries speak of it."""
    verdict = session.get_one(EntryRow, verdict_id)
    frame = _frame(session, by, verdict.frame_id) if verdict.on_tile else None
    verdicts.undo(session, by, verdict_id)
    if frame:
        _set_audited(session, frame, verdict.tiles[0], None)
        if verdict.kind == "crack":
            derive_again(session, frame)


def ask_for_tiles(session: Session, by: Person, frame_id: int, around: Iterable[int]) -> int:
    """Wish for these tiles and those that touch them, and return how many are new. They change no score.

    The wish rides on the answer to the device's next heartbeat.
    """
    frame = _frame(session, by, frame_id)
    if not frame.device:
        raise SpanwatchError("this photo was imported, so no device holds it")
    rows, columns = frame.grid.shape
    near = {
        row * columns + column
        for tile in around
        for row in range(max(0, tile // columns - 1), min(rows, tile // columns + 2))
        for column in range(max(0, tile % columns - 1), min(columns, tile % columns + 2))
    }
    return _wish(frame, (tile for tile in near if frame.skipped[tile : tile + 1] != bytes([Skip.MASKED])))


def ask_for_surroundings(session: Session, by: Person, sighting_id: str) -> int:
    sighting = session.get_one(SightingRow, sighting_id)
    return ask_for_tiles(session, by, sighting.frame_id, sighting.tiles)


def _wish(frame: FrameRow, tiles: Iterable[int]) -> int:
    if new := sorted(set(tiles).difference(frame.wanted)):
        frame.wanted, frame.complete = frame.wanted + new, False
    return len(new)


def _set_audited(session: Session, frame: FrameRow, tile: int, kind: str | None) -> None:
    if (evidence := session.get(EvidenceRow, (frame.id, tile))) and evidence.audit:
        evidence.audited = kind or "waiting"


def _frame(session: Session, by: Person, frame_id: int) -> FrameRow:
    by.require("reviewer")
    frame = session.get_one(FrameRow, frame_id, with_for_update={"key_share": True})
    if frame.unusable or frame.withdrawn or not frame.derived or not frame.data:
        raise SpanwatchError("this photo is unusable, withdrawn, still arriving, or too old to have its pixels kept")
    return frame
