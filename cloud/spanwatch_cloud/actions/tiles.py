"""What a person may do about single tiles: judge one that the model passed over, or ask for its pixels."""

from collections.abc import Iterable

from sqlalchemy.orm import Session

from spanwatch_cloud.actions import verdicts
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.findings.standing import JUDGEMENTS
from spanwatch_cloud.ingest.analysing import analyse_frame
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import EntryRow, EvidenceRow, FrameRow, FrameState, SightingRow, now
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.quality import Skip


def record_tile_verdict(store: Store, by: Person, frame_id: int, tile: int, kind: str) -> int:
    """Record a verdict on a tile, and return its id. A crack becomes a sighting, whose pixels are asked for."""
    with store.writing() as session:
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
            verdict.text = "missed by the model"
            _wish(frame, [tile])
            _outdate(session, frame)
    if kind == "crack":
        analyse_frame(store, frame_id)
    return verdict.id


def undo(store: Store, by: Person, verdict_id: int) -> None:
    """Undo an entry on a tile or on a finding. A marked crack goes, unless other entries speak of it."""
    with store.writing() as session:
        verdict = session.get_one(EntryRow, verdict_id)
        frame = _frame(session, by, verdict.frame_id) if verdict.on_tile else None
        verdicts.undo(session, by, verdict_id)
        if frame:
            _set_audited(session, frame, verdict.tiles[0], None)
        if not frame or verdict.kind != "crack":
            return
        _outdate(session, frame)
    analyse_frame(store, frame.id)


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
        frame.wanted = frame.wanted + new
        frame.state = FrameState.SUPPLEMENTING if frame.complete else frame.state
    return len(new)


def _outdate(session: Session, frame: FrameRow) -> None:
    frame.state = FrameState.OUTDATED
    derive.lock_bridge(session, frame.bridge)  # an analysis that is under way has not seen this


def _set_audited(session: Session, frame: FrameRow, tile: int, kind: str | None) -> None:
    if (evidence := session.get(EvidenceRow, (frame.id, tile))) and evidence.audit:
        evidence.audited = kind or "waiting"


def _frame(session: Session, by: Person, frame_id: int) -> FrameRow:
    by.require("reviewer")
    frame = session.get_one(FrameRow, frame_id, with_for_update={"key_share": True})
    if frame.unusable or frame.withdrawn or not frame.analysed or not frame.data:
        raise SpanwatchError("this photo is unusable, withdrawn, still arriving, or too old to have its pixels kept")
    return frame
