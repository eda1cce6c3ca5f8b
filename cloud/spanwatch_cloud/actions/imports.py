"""Import photos that are at hand, with no broker."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.models import model_in_use
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.views import clean_place, set_view
from spanwatch_cloud.findings import derive
from spanwatch_cloud.ingest import captions, flights, frames
from spanwatch_cloud.ingest.evidence import add_evidence, add_examined, missing_tiles
from spanwatch_cloud.queries.inspections import why_fly_again
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import originals
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.originals import DiskFullError
from spanwatch_cloud.store.tables import FrameRow, ImportRow, SightingRow, now
from spanwatch_cloud.store.views import find_view, masks_of
from spanwatch_cloud.vision.examination import Examination, examine
from spanwatch_cloud.vision.model import Model
from spanwatch_shared.arrays import Gray
from spanwatch_shared.console import count
from spanwatch_shared.errors import UnreadableError, memory_guard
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
    filled: list[str]
    """What was done to a frame that was already stored."""
    not_applied: list[str]
    """What was typed for it and not applied, and why."""
    moved: bool = False
    """It was stored before, and is now of another bridge."""
    not_kept: str | None = None
    """Why its original could not be kept."""

    @property
    def notes(self) -> list[str]:
        return self.filled + self.not_applied


@dataclass(frozen=True)
class _Prepared:
    frame: Frame
    content: bytes
    gray: Gray
    found: Examination | None


def import_photos(
    store: Store,
    by: Person,
    shots: Iterable[Shot],
    caption: Caption,
    place: Mapping[str, str | None],
    began: datetime | None = None,
    folder: DataFolder | None = None,
) -> Iterator[tuple[Shot, Imported | UnreadableError]]:
    """Inspect and store photos. Each is committed by itself, so an import that is stopped can simply be run again.

    `place` may give the photos' span, element, face and material. Their view takes those that it lacks.
    `began` names an import of which these photos are a part, and which the caller finishes.
    `folder` is where their originals are kept. If any could not be, `DiskFullError` is raised after the last photo.
    """
    by.require("reviewer")
    given = {field: value for field, text in place.items() if (value := clean_place(field, text))}
    if folder and not folder.settings().keep_originals:
        folder = None
    with store.writing() as session:
        caption, model = replace(caption, bridge=find_bridge(session, caption.bridge).id), model_in_use(session)
        view = find_view(session, caption.bridge, caption.view) if caption.view else None
        if caption.view:
            lacking = {field: value for field, value in given.items() if not getattr(view, field, None)}
            view = set_view(session, by, caption.bridge, caption.view, False, **lacking)
        caption, masks = replace(caption, view=view.name if view else None), masks_of(view)
        began_at = flights.import_of(session, caption.bridge, began or now()).began_at

    def prepare(shot: Shot) -> _Prepared:
        frame = describe(photo := shot.photo(), model.hasher, caption, masks)
        frame = replace(frame, read_at=now(), clock_checked=True, folder=shot.folder)
        with store.reading() as session:
            known = session.scalar(select(FrameRow.id).where(FrameRow.sha256 == photo.sha256).limit(1))
        gray = paint(photo.gray, masks)
        return _Prepared(frame, photo.content, gray, None if known or frame.unusable else examine(gray, frame, model))

    not_kept = []
    for shot, preparing in run_ahead(prepare, shots):
        try:
            photo = preparing.result()
            with memory_guard(), store.writing() as session:
                flight = flights.import_of(session, caption.bridge, began_at)
                imported = _store(session, flight, model, caption, given, shot, photo)
        except UnreadableError as error:
            if os.path.lexists(shot.path):  # a mistyped path is no file of the flight
                with store.writing() as session:
                    flights.note_unreadable(
                        session, flights.import_of(session, caption.bridge, began_at), shot, str(error)
                    )
            yield shot, error
            continue
        if folder and not imported.moved and (imported := _keep(store, folder, photo, imported)).not_kept:
            not_kept.append(imported.not_kept)
        yield shot, imported
    if not began:
        with store.writing() as session:
            flights.finish(session, flights.import_of(session, caption.bridge, began_at))
        if not_kept:
            raise DiskFullError(
                f"the photos are stored, but not {count(len(not_kept), 'original')}: {not_kept[0]}; "
                "mend that, and import them again"
            )


def _store(
    session: Session,
    flight: ImportRow,
    model: Model,
    caption: Caption,
    place: Mapping[str, str],
    shot: Shot,
    photo: _Prepared,
) -> Imported:
    frame, gray = photo.frame, photo.gray
    stored = frames.lock_imported(session, frame.key) or frames.adopt(session, frame.key, None)
    if stored and stored.bridge != frame.key.bridge:
        return _outcome(session, stored, False, [], [captions.moved_note(stored)], moved=True)
    row = stored or frames.add_frame(session, frame, None, model, flight.inspection)
    if row.grid != frame.grid:
        raise UnreadableError(f"device {row.device} reported this photo with another size")
    filled = [f"filled in its {what}" for what in frames.fill_in(session, row, frame)]
    lacking = [field for field in place if not stored or not getattr(row, field)]
    for field in lacking:
        setattr(row, field, place[field])
    if row.withdrawn:
        filled.append("it is withdrawn")
    if stored and lacking:
        filled.append(f"filled in its {' and '.join(lacking)}")
        derive.refresh_frames(session, row.bridge, [row.id])
    flights.note_photo(session, flight, row, shot)
    if photo.found and not stored and row.device is None and not row.complete:
        add_examined(session, row, gray, photo.found)
    if missing := missing_tiles(session, row):
        gray = paint(gray, joined(masks_of(row), frame.masks))
        if stored:
            filled.append("filled in its missing pixels and recomputed it")
    while True:
        tiles = {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in missing}
        if not (missing := add_evidence(session, row, tiles)):
            break
    return _outcome(session, row, stored is None, filled, captions.not_applied(row, caption, place))


def _outcome(
    session: Session, row: FrameRow, new: bool, filled: list[str], not_applied: list[str], moved: bool = False
) -> Imported:
    sightings = session.scalars(select(func.count()).where(SightingRow.frame_id == row.id)).one()
    limits = [] if row.unusable else caveats(row.skipped, row.mm_per_px)
    fly_again = None if moved else why_fly_again(row)
    return Imported(new, row.unusable, sightings, bool(row.mm_per_px), limits, fly_again, filled, not_applied, moved)


def _keep(store: Store, folder: DataFolder, photo: _Prepared, imported: Imported) -> Imported:
    sha256 = photo.frame.key.sha256
    with store.reading() as session:
        masks = joined(originals.masks_on(session, sha256), photo.frame.masks)
    try:
        if originals.keep(folder, sha256, photo.content, masks) and not imported.new:
            return dataclasses.replace(imported, filled=[*imported.filled, "its original is now kept"])
    except (DiskFullError, UnreadableError) as error:
        return dataclasses.replace(imported, caveats=[*imported.caveats, "original not kept"], not_kept=str(error))
    return imported
