"""Import photos that are at hand, with no broker."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import func, select

from spanwatch_cloud import ingest
from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.actions.models import model_in_use
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.detection.model import Model
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import SightingRow, now
from spanwatch_shared.arrays import Gray
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.parallel import run_ahead
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.protocol.frames import describe
from spanwatch_shared.protocol.messages import Frame
from spanwatch_shared.signatures.evidence import encode_evidence


@dataclass(frozen=True)
class Imported:
    new: bool
    unusable: str | None
    sightings: int
    notes: list[str]
    """What was done to a frame that was already stored."""


def import_photos(
    store: Store, by: Person, paths: Sequence[Path], bridge_id: str, view: str | None, mm_per_px: float | None
) -> Iterator[tuple[Path, Imported | UnreadableError]]:
    """Each photo is committed by itself, so an import that is stopped can simply be run again."""
    by.require("reviewer")
    with store.writing() as session:
        bridge, model = find_bridge(session, bridge_id).id, model_in_use(session)

    def prepare(path: Path) -> tuple[Frame, Gray]:
        photo = read_photo(path)
        frame = describe(photo, model.hasher, bridge, view, mm_per_px)
        return replace(frame, read_at=now(), clock_checked=True), photo.gray

    for path, preparing in run_ahead(prepare, paths):
        try:
            yield path, _store(store, model, *preparing.result())
        except UnreadableError as error:
            yield path, error


def _store(store: Store, model: Model, frame: Frame, gray: Gray) -> Imported:
    with store.writing() as session:
        stored = ingest.lock_frame(session, frame.key)
        row = stored or ingest.add_frame(session, frame, None, model)
        if row.grid != frame.grid:
            raise UnreadableError(f"device {row.device} reported this photo with another size")
        notes = [f"filled in its {what}" for what in ingest.fill_in(row, frame)]
        for what, given, kept in (("view", frame.view, row.view), ("scale", frame.mm_per_px, row.mm_per_px)):
            if given not in (None, kept):
                notes.append(f"kept its {what}, {kept}")
        missing = ingest.missing_tiles(session, row)
        ingest.add_evidence(session, row, {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in missing})
        if stored and missing:
            notes.append("filled in its missing pixels and recomputed it")
        sightings = session.scalars(select(func.count()).where(SightingRow.frame_id == row.id)).one()
        return Imported(stored is None, row.unusable, sightings, notes)
