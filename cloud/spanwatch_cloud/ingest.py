"""A frame's way into the store, the same for a worker and for `import`. Every step can be repeated harmlessly."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud.detection.audit import audit_tiles
from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.detection.sightings import find_sightings
from spanwatch_cloud.findings.derive import replace_sightings
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.registry import model_by_id
from spanwatch_cloud.store.tables import EvidenceRow, FrameDataRow, FrameRow, GrantRow, LossRow, now
from spanwatch_shared.arrays import Array
from spanwatch_shared.protocol.messages import Frame, FrameKey
from spanwatch_shared.signatures.signing import unpack

_EARLIEST_PHOTO = datetime(2001, 1, 1, tzinfo=UTC)  # cameras with a flat battery start again at 1970, 1980 or 2000


def lock_frame(session: Session, key: FrameKey) -> FrameRow | None:
    query = select(FrameRow).where(FrameRow.bridge == key.bridge, FrameRow.sha256 == key.sha256)
    return session.scalar(query.with_for_update())


def add_frame(session: Session, frame: Frame, device: str | None, model: Model) -> FrameRow:
    """Screen and store a frame, and pin the model to it. If another worker was quicker, its row is returned."""
    screened = np.empty(0) if frame.unusable else model.screen(unpack(frame.signatures), frame.grid)
    suspects = model.suspects(screened)
    audits = audit_tiles(frame.key.sha256, len(screened), suspects)
    values = {
        **frame.key._asdict(),
        **_times(frame),
        **{field: getattr(frame, field) for field in ("name", "width", "height", "unusable", "view", "mm_per_px")},
        "latitude": frame.metadata.latitude,
        "longitude": frame.metadata.longitude,
        "device": device,
        "model_id": model.id,
        "complete": False,
        "wanted": suspects + audits,
        "audits": audits,
        "gone": [],
        "unverified": 0,
    }
    added = session.scalar(insert(session, FrameRow).values(values).on_conflict_do_nothing().returning(FrameRow))
    if not (row := added or lock_frame(session, frame.key)):
        raise RuntimeError("a frame vanished while it was being stored")
    if added:
        packed = screened.astype("<f4").tobytes()
        row.data = FrameDataRow(signatures=frame.signatures, overview=frame.overview, screened=packed)
    return row


def fill_in(row: FrameRow, frame: Frame) -> list[str]:
    """Take from a repeat what the stored frame lacks, and ask again for pixels that were gone. Says what it took."""
    filled = []
    if row.view is None and frame.view:
        row.view = frame.view
        filled.append("view")
    if row.mm_per_px is None and frame.mm_per_px:
        row.mm_per_px = frame.mm_per_px
        filled.append("scale")
    ask_again(row)
    return filled


def ask_again(row: FrameRow) -> None:
    if row.gone and row.data:
        row.gone, row.complete = [], False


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
    if not (missing := [tile for tile in missing if tile not in tiles and tile not in gone]):
        _complete(session, row, row.data)
    return missing


def screened(data: FrameDataRow) -> Array:
    return np.frombuffer(data.screened, "<f4")


def _complete(session: Session, row: FrameRow, data: FrameDataRow) -> None:
    row.complete = True
    model, scores = model_by_id(session, row.model_id), screened(data)
    if suspects := model.suspects(scores):
        held = session.scalars(select(EvidenceRow).where(EvidenceRow.frame_id == row.id)).all()
        evidence = {each.tile: each.jpeg for each in held}
        scores = model.verify(unpack(data.signatures), row.grid, scores, evidence)
        for each in held:
            each.score = float(scores[each.tile])
        row.unverified = sum(tile not in evidence for tile in suspects)
        replace_sightings(session, row, find_sightings(row.grid, scores, model.calibration.cracked_at, evidence))
    if not row.unverified:
        its_devices = select(GrantRow.device).where(GrantRow.bridge == row.bridge)
        session.execute(delete(LossRow).where(LossRow.sha256 == row.sha256, LossRow.device.in_(its_devices)))
    elif row.device:
        loss = {"sha256": row.sha256, "device": row.device, "name": row.name, "cause": "pixels-gone"}
        session.execute(insert(session, LossRow).values(**loss, reported_at=now()).on_conflict_do_nothing())


def _times(frame: Frame) -> dict[str, datetime | bool | None]:
    """A time that cannot be right is dropped. That, or a clock that was never checked, marks the frame."""
    received_at = now()
    latest = received_at + timedelta(days=1)
    if _EARLIEST_PHOTO < frame.read_at < latest:
        read_at, doubtful = min(frame.read_at, received_at), not frame.clock_checked
    else:
        read_at, doubtful = received_at, True
    captured_at = frame.metadata.captured_at
    if captured_at and not _EARLIEST_PHOTO < captured_at < latest:
        captured_at, doubtful = None, True
    return {"received_at": received_at, "read_at": read_at, "captured_at": captured_at, "time_doubtful": doubtful}
