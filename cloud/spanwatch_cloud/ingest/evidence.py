"""Take in a frame's pixels, and once all are here, work out its sightings."""

from collections.abc import Iterable, Mapping

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.alerts import alert_on_loss
from spanwatch_cloud.findings.protection import ProtectedSightings, with_spoken_for
from spanwatch_cloud.findings.standing import not_undone
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.registry import model_by_id
from spanwatch_cloud.store.tables import (
    EntryRow,
    EvidenceRow,
    FrameDataRow,
    FrameRow,
    GrantRow,
    LossRow,
    now,
)
from spanwatch_cloud.vision.examination import Examination, keypoints_around
from spanwatch_cloud.vision.registration import Keypoints
from spanwatch_cloud.vision.sightings import Sighting, find_sightings
from spanwatch_cloud.vision.tracing import Crack, trace_sightings
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.evidence import encode_evidence
from spanwatch_shared.signatures.signing import unpack


def ask_again(row: FrameRow) -> None:
    if row.gone and row.data:
        row.gone, row.followed, row.complete, row.derived = [], None, False, False


def missing_tiles(session: Session, row: FrameRow) -> list[int]:
    if row.complete:
        return []
    settled = {*row.gone, *session.scalars(select(EvidenceRow.tile).where(EvidenceRow.frame_id == row.id))}
    return [tile for tile in row.wanted if tile not in settled]


def add_evidence(session: Session, row: FrameRow, tiles: Mapping[int, bytes], gone: Iterable[int] = ()) -> list[int]:
    """Store what was missing and ignore the rest. Completes the frame, or returns the tiles that it still lacks."""
    missing, gone = missing_tiles(session, row), set(gone)
    if row.complete or not row.data:
        return []
    arrived = {tile: tiles[tile] for tile in missing if tile in tiles}
    _store_tiles(session, row, row.data, arrived, screened(row.data))
    row.gone = row.gone + [tile for tile in missing if tile in gone and tile not in tiles]
    missing = [tile for tile in missing if tile not in tiles and tile not in gone]
    if row.derived and not row.provisional:
        if arrived.keys() & _marked(session, row):
            derive_again(session, row)
        row.complete = not missing
        return missing
    if row.provisional and arrived.keys() & set(model_by_id(session, row.model_id).suspects(screened(row.data))):
        row.followed = None
    if not (missing := missing or _complete(session, row, row.data)):
        row.provisional = False
    return missing


def add_examined(session: Session, row: FrameRow, gray: Gray, found: Examination) -> None:
    """Complete a frame that was just added, from its photo."""
    assert row.data
    row.followed, row.wanted = found.followed or None, list(dict.fromkeys(row.wanted + found.followed))
    tiles = {tile: encode_evidence(gray, row.grid.boxes[tile]) for tile in row.wanted}
    _store_tiles(session, row, row.data, tiles, found.scores)
    _finish(session, row, found.cracks, found.surface)


def derive_again(session: Session, row: FrameRow) -> None:
    """From the pixels that are here."""
    assert row.data
    complete, row.followed = row.complete, row.followed or []
    _complete(session, row, row.data)
    row.complete = complete


def derive_anew(session: Session, row: FrameRow) -> None:
    """As `derive_again`, but every suspect is verified again too."""
    assert row.data
    row.followed = None
    if _complete(session, row, row.data):
        _complete(session, row, row.data)


def screened(data: FrameDataRow) -> Array:
    return np.frombuffer(data.screened, "<f4")


def _store_tiles(
    session: Session, row: FrameRow, data: FrameDataRow, tiles: Mapping[int, bytes], scores: Array
) -> None:
    signatures = unpack(data.signatures)
    session.add_all(
        EvidenceRow(
            frame_id=row.id,
            tile=tile,
            audit=tile in row.audits,
            audited="waiting" if tile in row.audits else None,
            score=float(scores[tile]),
            signature=signatures[tile].tobytes(),
            jpeg=jpeg,
        )
        for tile, jpeg in tiles.items()
    )


def _marked(session: Session, row: FrameRow) -> set[int]:
    """The tiles in which a person has seen a crack that the model missed."""
    verdicts = not_undone(session.scalars(select(EntryRow).where(EntryRow.frame_id == row.id)).all())
    return {verdict.tiles[0] for verdict in verdicts if verdict.on_tile and verdict.kind == "crack"}


def _complete(session: Session, row: FrameRow, data: FrameDataRow) -> list[int]:
    """Verify, trace and store its sightings. Returns the tiles that a crack runs on into, if they must come first."""
    model, scores, marked = model_by_id(session, row.model_id), screened(data).copy(), _marked(session, row)
    keeping = ProtectedSightings(session, row)
    if not (suspects := model.suspects(scores)) and not marked and not keeping:
        row.unverified = 0
        _finish(session, row, with_spoken_for(session, row, [], scores), None)
        return []
    held = {each.tile: each for each in evidence_of(session, row)}
    doubted_at = model.calibration.cracked_at if row.rescored else 0
    row.unverified = sum(tile not in held and bool(scores[tile] >= doubted_at) for tile in suspects)
    if row.followed is None:
        scores = model.verify(unpack(data.signatures), row.grid, scores, {t: e.jpeg for t, e in held.items()})
        for each in held.values():
            each.score = float(scores[each.tile])
    scores[list(held)] = [each.score for each in held.values()]
    runs = find_sightings(row.grid, scores, model.calibration.cracked_at, held, keeping.cracked)
    # Each stands alone, so that a mark joins its neighbours only where a line does.
    alone = sorted(tile for tile in marked.difference(keeping.cracked) if scores[tile] < model.calibration.cracked_at)
    runs += [Sighting((tile,), row.grid.boxes[tile], float(scores[tile]), tile in held) for tile in alone]
    while True:
        # A kept crack may have been traced through any tile that an earlier model asked for.
        shown = held if keeping else (*suspects, *marked, *(row.followed or ()))
        evidence = {tile: held[tile].jpeg for tile in shown if tile in held}
        cracks, onward = trace_sightings(row.grid, scores, row.skipped, runs, evidence)
        if row.followed is not None or not (onward := [tile for tile in onward if tile not in row.gone]):
            break
        row.followed, row.wanted = onward, list(dict.fromkeys(row.wanted + onward))
        if missing := [tile for tile in onward if tile not in held]:
            return missing
    cracks = with_spoken_for(session, row, keeping.applied_to(cracks, scores, marked), scores)
    _finish(session, row, cracks, keypoints_around(row.grid, data.overview, cracks, evidence))
    return []


def _finish(session: Session, row: FrameRow, cracks: list[Crack], surface: Keypoints | None) -> None:
    row.complete, row.derived = True, row.bridge is not None
    if row.derived:
        derive.replace_sightings(session, row, cracks, surface)
    _account_for_losses(session, row)


def _account_for_losses(session: Session, row: FrameRow) -> None:
    if not row.unverified:
        its_devices = select(GrantRow.device).where(GrantRow.bridge == row.bridge)
        theirs = LossRow.device.in_(its_devices) | (LossRow.device == row.device)
        session.execute(delete(LossRow).where(LossRow.sha256 == row.sha256, theirs))
    elif row.device and not row.rescored:
        loss = {"sha256": row.sha256, "device": row.device, "name": row.name, "cause": "pixels-gone"}
        session.execute(insert(session, LossRow).values(**loss, reported_at=now()).on_conflict_do_nothing())
        alert_on_loss(session, row.device)
