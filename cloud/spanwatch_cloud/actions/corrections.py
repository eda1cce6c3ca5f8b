"""Put right afterwards what was said of photos. Their findings follow, and verdicts stay."""

from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.findings import derive
from spanwatch_cloud.ingest import placing
from spanwatch_cloud.store.originals import masks_on
from spanwatch_cloud.store.places import spell_place, with_material
from spanwatch_cloud.store.surfaces import placements_of
from spanwatch_cloud.store.tables import PLACE_FIELDS, FrameRow
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.scale import Scale, at_distance


def set_place(session: Session, by: Person, frame_ids: Sequence[int], **place: str | None) -> list[str]:
    """Set photos' span, element, face or material. Like the others here, it returns what it could not do."""
    frames = frames_to_correct(
        session, by, frame_ids, f"set {', '.join(f'{field} to {value}' for field, value in place.items())} for"
    )
    place = with_material(session, frames[0].bridge, place)
    for field in set(place) & set(PLACE_FIELDS):
        for frame in frames:  # first cleared, so that choosing all of a place's photos can respell it
            setattr(frame, field, None)
        spelling = spell_place(session, frames[0].bridge, field, place[field])
        for frame in frames:
            setattr(frame, field, spelling)
    derive.refresh_frames(session, frames[0].bridge, frame_ids)
    return []


def set_scale(
    session: Session, by: Person, frame_ids: Sequence[int], scale: Scale | None, side_px: int | None = None
) -> list[str]:
    """Set photos' scale. With `side_px`, only where their longer side is that of the photo that was measured."""
    if scale and not 0 < scale.mm_per_px <= 1e6:
        raise SpanwatchError("a scale must be above 0")
    frames, left = (
        frames_to_correct(session, by, frame_ids, f"set the scale to {scale.mm_per_px if scale else 'none'} for"),
        [],
    )
    for frame in frames:
        if side_px in (None, max(frame.width, frame.height)):
            placing.set_scale(frame, scale)
        else:
            left.append(f"{frame.name}: its size differs from that of the photo that was measured")
    overruled = [
        each for each in placements_of(session, frame_ids).values() if each.scale and each.scale.source == "map"
    ]
    if overruled:
        left.append(f"{count(len(overruled), 'photo')} on a surface whose scale was set on the Map page, which wins")
    derive.refresh_frames(session, frames[0].bridge, frame_ids)
    return left


def set_distance(session: Session, by: Person, frame_ids: Sequence[int], distance_m: float) -> list[str]:
    if not 0 < distance_m <= 1e4:
        raise SpanwatchError("a distance must be above 0")
    frames, left = frames_to_correct(session, by, frame_ids, f"set the distance to {distance_m:g} m for"), []
    for frame in frames:
        if scale := at_distance(frame.focal_px, distance_m):
            placing.set_scale(frame, scale)
        else:
            left.append(f"{frame.name}: its file gave no focal length")
    derive.refresh_frames(session, frames[0].bridge, frame_ids)
    return left


def withdraw(session: Session, by: Person, frame_ids: Sequence[int], withdrawn: bool = True) -> list[str]:
    """Withdraw photos, so that they count for nothing, or bring them back."""
    for frame in (frames := frames_to_correct(session, by, frame_ids, "withdrew" if withdrawn else "brought back")):
        frame.withdrawn = withdrawn
    derive.rematch(session, frames)
    return []


def move(session: Session, by: Person, frame_ids: Sequence[int], bridge_id: str) -> list[str]:
    target = find_bridge(session, bridge_id).id
    frames = frames_to_correct(session, by, frame_ids, f"moved to {target}")
    there = select(FrameRow.sha256).where(FrameRow.bridge == target, FrameRow.sha256.in_(f.sha256 for f in frames))
    held = set(session.scalars(there))
    moving = [frame for frame in frames if frame.sha256 not in held]
    if moving:
        typed = {(field, getattr(frame, field)) for frame in moving for field in PLACE_FIELDS}
        spellings = {each: spell_place(session, target, *each) for each in typed}
        for frame in moving:  # it leaves its view, but not that view's masks
            frame.masks = list(masks_on(session, frame.sha256))
        derive.take_out(session, moving, target)
        for frame in moving:
            for field in PLACE_FIELDS:
                setattr(frame, field, spellings[field, getattr(frame, field)])
            placing.join_view(session, frame)
        derive.rematch(session, moving)
    return [f"{frame.name}: {target} has it already; withdraw it here" for frame in frames if frame.sha256 in held]


def frames_to_correct(session: Session, by: Person, frame_ids: Sequence[int], did: str) -> Sequence[FrameRow]:
    """Lock photos of one bridge, and log what is done to them."""
    by.require("reviewer")
    frames = session.scalars(select(FrameRow).where(FrameRow.id.in_(frame_ids)).with_for_update(key_share=True)).all()
    if len(bridges := {frame.bridge for frame in frames}) != 1 or None in bridges:
        raise SpanwatchError("choose photos of one bridge")
    names = ", ".join(frame.name for frame in frames[:3]) + "…" * (len(frames) > 3)
    record(session, by, f"{did} {count(len(frames), 'photo')} of {frames[0].bridge} ({names})")
    return frames
