"""Import photos that are at hand, with no broker."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import func, select

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.models import model_in_use
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.views import clean_place, set_view
from spanwatch_cloud.detection.examination import Examination, examine
from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.findings import derive
from spanwatch_cloud.ingest import frames
from spanwatch_cloud.ingest.evidence import add_evidence, add_examined, missing_tiles
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.inspections import why_fly_again
from spanwatch_cloud.store.tables import FrameRow, SightingRow, now
from spanwatch_cloud.store.views import find_view, masks_of
from spanwatch_shared.arrays import Gray
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.parallel import run_ahead
from spanwatch_shared.pictures.masks import joined, paint
from spanwatch_shared.pictures.quality import caveats
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import Frame
from spanwatch_shared.signatures.evidence import encode_evidence


@dataclass(frozen=True)
class Imported:
    new: bool
    unusable: str | None
    sightings: int
    has_scale: bool
    caveats: list[str]
    fly_again: str | None
    notes: list[str]
    """What was done to a frame that was already stored."""


def import_photos(
    store: Store,
    by: Person,
    shots: Iterable[Shot],
    caption: Caption,
    place: Mapping[str, str | None],
    began: datetime | None = None,
) -> Iterator[tuple[Shot, Imported | UnreadableError]]:
    """Each photo is committed by itself, so an import that is stopped can simply be run again.

    `place` may give the photos' span, element, face and material. Their view takes those that it lacks.
    """
    by.require("reviewer")
    began = began or now()
    given = {field: value for field, text in place.items() if (value := clean_place(field, text))}
    with store.writing() as session:
        caption, model = replace(caption, bridge=find_bridge(session, caption.bridge).id), model_in_use(session)
        view = find_view(session, caption.bridge, caption.view) if caption.view else None
        if caption.view:
            lacking = {field: value for field, value in given.items() if not getattr(view, field, None)}
            view = set_view(session, by, caption.bridge, caption.view, False, **lacking)
        caption, masks = replace(caption, view=view.name if view else None), masks_of(view)

    def prepare(shot: Shot) -> tuple[Frame, Gray, Examination | None]:
        frame = describe(photo := shot.photo(), model.hasher, caption, masks)
        frame = replace(frame, read_at=now(), clock_checked=True, folder=shot.folder)
        with store.reading() as session:
            known = session.scalar(select(FrameRow.id).where(FrameRow.sha256 == photo.sha256).limit(1))
        gray = paint(photo.gray, masks)
        return frame, gray, None if known or frame.unusable else examine(gray, frame, model)

    for shot, preparing in run_ahead(prepare, shots):
        try:
            yield shot, _store(store, model, given, began, *preparing.result())
        except UnreadableError as error:
            yield shot, error


def _store(
    store: Store,
    model: Model,
    place: Mapping[str, str],
    began: datetime,
    frame: Frame,
    gray: Gray,
    found: Examination | None,
) -> Imported:
    with store.writing() as session:
        stored = frames.lock_frame(session, frame.key) or frames.adopt(session, frame.key, None)
        row = stored or frames.add_frame(session, frame, None, model, began)
        if row.grid != frame.grid:
            raise UnreadableError(f"device {row.device} reported this photo with another size")
        notes = [f"filled in its {what}" for what in frames.fill_in(session, row, frame)]
        lacking = [field for field in place if not stored or not getattr(row, field)]
        for field in lacking:
            setattr(row, field, place[field])
        notes += ["it is withdrawn"] * row.withdrawn
        if stored and lacking:
            notes.append(f"filled in its {' and '.join(lacking)}")
            derive.refresh_frames(session, row.bridge, [row.id])
        said = {
            "bridge": frame.key.bridge,
            "view": frame.view,
            "mm_per_px": frame.scale.mm_per_px if frame.scale else None,
        }
        for field, told in (said | dict(place)).items():
            if told not in (None, kept := getattr(row, field)):
                notes.append(f"kept its {field.replace('mm_per_px', 'scale')}, {kept}")
        if found and not stored and row.device is None and not row.complete:
            add_examined(session, row, gray, found)
        if missing := missing_tiles(session, row):
            gray = paint(gray, joined(masks_of(row), frame.masks))
            notes += ["filled in its missing pixels and recomputed it"] * bool(stored)
        while True:
            tiles = {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in missing}
            if not (missing := add_evidence(session, row, tiles)):
                break
        sightings = session.scalars(select(func.count()).where(SightingRow.frame_id == row.id)).one()
        limits = [] if row.unusable else caveats(row.skipped, row.mm_per_px)
        return Imported(stored is None, row.unusable, sightings, bool(row.mm_per_px), limits, why_fly_again(row), notes)
