"""A frame's way into the store, the same for a worker and for `import`. Every step can be repeated harmlessly."""

from collections.abc import Iterable, Mapping
from datetime import datetime

import numpy as np
from sqlalchemy import ColumnElement, delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud import placing
from spanwatch_cloud.alerts.raising import alert_on_loss
from spanwatch_cloud.detection.audit import audit_tiles
from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.detection.sightings import find_sightings
from spanwatch_cloud.detection.tracing import Crack, trace_sightings
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.surface import describe_surface
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.registry import model_by_id
from spanwatch_cloud.store.tables import EvidenceRow, FrameDataRow, FrameRow, GrantRow, LossRow, now
from spanwatch_shared.arrays import Array
from spanwatch_shared.protocol.messages import BY_POSITION, Frame, FrameKey
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from spanwatch_shared.signatures.signing import unpack

_SURFACE_TILES = 32
_COPIED = ("name", "width", "height", "unusable", "skipped", "masks", "view", "fixed")


def lock_frame(session: Session, key: FrameKey, device: str | None = None) -> FrameRow | None:
    """Also if it has been given another bridge since it was offered."""
    here: ColumnElement[bool] = FrameRow.bridge == key.bridge
    if key.bridge == BY_POSITION:
        here = FrameRow.bridge.in_(select(GrantRow.bridge).where(GrantRow.device == device))
    query = select(FrameRow).where(FrameRow.sha256 == key.sha256, here | (FrameRow.offered_as == key.bridge))
    rows = session.scalars(query.order_by(FrameRow.id).with_for_update(key_share=True))
    return min(rows, key=lambda row: row.offered_as != key.bridge, default=None)


def adopt(session: Session, key: FrameKey, device: str | None) -> FrameRow | None:
    """A photo that waits for a bridge, and now comes with one: from a person, or from its own device."""
    query = select(FrameRow).where(FrameRow.sha256 == key.sha256, FrameRow.bridge.is_(None))
    if (row := session.scalar(query.with_for_update(key_share=True))) and device in (None, row.device):
        return assign(session, row, key.bridge)
    return None


def assign(session: Session, row: FrameRow, bridge: str) -> FrameRow:
    """Give a waiting frame its bridge. If that has the photo already, the waiting one goes."""
    if twin := session.scalar(select(FrameRow).where(FrameRow.bridge == bridge, FrameRow.sha256 == row.sha256)):
        session.execute(delete(EvidenceRow).where(EvidenceRow.frame_id == row.id))
        session.delete(row)
        return twin
    row.bridge, row.unassigned = bridge, None
    placing.join_view(session, row)
    if row.complete and row.data:
        row.followed = row.followed or []
        _complete(session, row, row.data)
    return row


def add_frame(
    session: Session, frame: Frame, device: str | None, model: Model, import_began: datetime | None = None
) -> FrameRow:
    """Screen and store a frame, and pin the model to it. If another worker was quicker, its row is returned."""
    screened = np.empty(0) if frame.unusable else model.screen(unpack(frame.signatures), frame.grid, frame.skipped)
    suspects, metadata = model.suspects(screened), frame.metadata
    left_out = [tile for tile, skip in enumerate(frame.skipped) if skip]
    audits = audit_tiles(frame.key.sha256, len(screened), suspects + left_out)
    bridge, unassigned = frame.key.bridge or None, None
    if not bridge:
        bridge, unassigned = placing.bridge_at(session, device, metadata.position)
    values = {
        **placing.times(session, frame, import_began),
        **{field: getattr(frame, field) for field in _COPIED},
        **{field: getattr(metadata, field) for field in ("latitude", "longitude", "camera", "focal_px")},
        "bridge": bridge,
        "unassigned": unassigned,
        "offered_as": frame.key.bridge,
        "sha256": frame.key.sha256,
        "device": device,
        "model_id": model.id,
        "complete": False,
        "wanted": suspects + audits,
        "audits": audits,
        "gone": [],
        "unverified": 0,
    }
    added = session.scalar(insert(session, FrameRow).values(values).on_conflict_do_nothing().returning(FrameRow))
    if not (row := added or lock_frame(session, frame.key, device)):
        raise RuntimeError("a frame vanished while it was being stored")
    if added:
        packed = screened.astype("<f4").tobytes()
        row.data = FrameDataRow(signatures=frame.signatures, overview=frame.overview, screened=packed)
        placing.offer_scale(row, frame.scale)
        placing.join_view(session, row)
        if device and not frame.live:  # a file that could not be read may only have been unfinished
            mended = (LossRow.device == device, LossRow.cause == "unreadable", LossRow.name == frame.name)
            session.execute(delete(LossRow).where(*mended))
    return row


def fill_in(session: Session, row: FrameRow, frame: Frame) -> list[str]:
    """Take from a repeat what the stored frame lacks, and ask again for pixels that were gone. Says what it took."""
    filled = ["scale"] * placing.offer_scale(row, frame.scale)
    if row.view is None and frame.view:
        row.view = frame.view
        placing.join_view(session, row)
        filled.append("view")
    times = placing.times(session, frame)
    if not frame.live and row.captured_at is None and times["taken_at"] not in (times["read_at"], row.taken_at):
        row.captured_at, row.taken_at, row.inspection = times["captured_at"], times["taken_at"], times["inspection"]
        filled.append("time")
    if filled and row.derived:
        derive.rematch(session, [row])
    ask_again(row)
    return filled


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
    signatures, scores = unpack(row.data.signatures), screened(row.data)
    session.add_all(
        EvidenceRow(
            frame_id=row.id,
            tile=tile,
            audit=tile in row.audits,
            score=float(scores[tile]),
            signature=signatures[tile].tobytes(),
            jpeg=tiles[tile],
        )
        for tile in missing
        if tile in tiles
    )
    row.gone = row.gone + [tile for tile in missing if tile in gone and tile not in tiles]
    missing = [tile for tile in missing if tile not in tiles and tile not in gone]
    row.complete = row.derived and not missing
    return missing if missing or row.derived else _complete(session, row, row.data)


def screened(data: FrameDataRow) -> Array:
    return np.frombuffer(data.screened, "<f4")


def _complete(session: Session, row: FrameRow, data: FrameDataRow) -> list[int]:
    """Verify, trace and store its sightings. Returns the tiles that a crack runs on into, if they must come first."""
    model, scores = model_by_id(session, row.model_id), screened(data).copy()
    cracks, surface = list[Crack](), None
    if suspects := model.suspects(scores):
        held = {each.tile: each for each in evidence_of(session, row)}
        row.unverified = sum(tile not in held for tile in suspects)
        if row.followed is None:
            scores = model.verify(unpack(data.signatures), row.grid, scores, {t: e.jpeg for t, e in held.items()})
            for each in held.values():
                each.score = float(scores[each.tile])
        scores[list(held)] = [each.score for each in held.values()]
        runs = find_sightings(row.grid, scores, model.calibration.cracked_at, held)
        while True:
            evidence = {tile: held[tile].jpeg for tile in (*suspects, *(row.followed or ())) if tile in held}
            cracks, onward = trace_sightings(row.grid, scores, row.skipped, runs, evidence)
            if row.followed is not None or not (onward := [tile for tile in onward if tile not in row.gone]):
                break
            row.followed, row.wanted = onward, list(dict.fromkeys(row.wanted + onward))
            if missing := [tile for tile in onward if tile not in held]:
                return missing
        if cracks and row.bridge:
            tiles = [tile for crack in cracks for tile in crack.sighting.tiles if tile in evidence]
            spread = tiles[:: -(-len(tiles) // _SURFACE_TILES) or 1]
            pixels = ((row.grid.boxes[tile], decode_evidence(evidence[tile])) for tile in spread)
            surface = describe_surface(decode_overview(data.overview), (row.width, row.height), pixels)
    row.complete, row.derived = True, row.bridge is not None
    if row.derived:
        derive.replace_sightings(session, row, cracks, surface)
    _account_for_losses(session, row)
    return []


def _account_for_losses(session: Session, row: FrameRow) -> None:
    if not row.unverified:
        its_devices = select(GrantRow.device).where(GrantRow.bridge == row.bridge)
        theirs = LossRow.device.in_(its_devices) | (LossRow.device == row.device)
        session.execute(delete(LossRow).where(LossRow.sha256 == row.sha256, theirs))
    elif row.device:
        loss = {"sha256": row.sha256, "device": row.device, "name": row.name, "cause": "pixels-gone"}
        session.execute(insert(session, LossRow).values(**loss, reported_at=now()).on_conflict_do_nothing())
        alert_on_loss(session, row.device)
