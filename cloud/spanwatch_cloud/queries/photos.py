"""Photos as lists and pages show them."""

from collections.abc import Sequence
from datetime import datetime
from math import dist, hypot
from pathlib import PurePosixPath
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.matching import sightings_in
from spanwatch_cloud.queries.inspections import shortcoming
from spanwatch_cloud.queries.values import copied
from spanwatch_cloud.store.findings import evidence_of, photo_path
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.scale import Scale, measured

_CLICK_SHARE = 1 / 400  # of the picture's longer side: how well a point can be set on an overview
_BY_TIME = select(FrameRow).order_by(FrameRow.taken_at, FrameRow.name)


class Photo(NamedTuple):
    """A photo. The fields from `place` on are in words."""

    id: int
    name: str
    folder: str
    bridge: str | None
    inspection: str
    taken_at: datetime
    position: tuple[float, float] | None
    camera: str | None
    device: str | None
    view: str | None
    material: str | None
    width: int
    height: int
    mm_per_px: float | None
    skipped: bytes
    moved: bool
    withdrawn: bool
    place: str
    taken: str
    shortcoming: str
    unassigned: str | None

    def scale_between(self, points: Sequence[tuple[float, float]], length_mm: float) -> Scale:
        """Work out the scale from two points, as shares of its width and height, and the length between them."""
        length_px = dist(*((x * self.width, y * self.height) for x, y in points))
        if length_px < 10 * (slip_px := _CLICK_SHARE * max(self.width, self.height)) or not 0 < length_mm < 1e6:
            raise SpanwatchError("set the two points further apart, and give the length between them")
        scale = measured(float(f"{length_mm / length_px:.4g}"))
        return Scale(scale.mm_per_px, scale.source, round(hypot(scale.error, slip_px / length_px), 3))


class Choice(NamedTuple):
    """Which of a bridge's photos. All that is given must hold."""

    bridge: str
    inspection: str | None = None
    folder: str | None = None
    """Its subfolders too."""
    since: datetime | None = None
    until: datetime | None = None
    withdrawn: bool = False
    photo: int | None = None


def as_photo(row: FrameRow, chosen: Preferences) -> Photo:
    return copied(
        Photo, row, place=wording.place_of(row), taken=wording.time_of(row, chosen), shortcoming=shortcoming(row)
    )


def photo_by_id(session: Session, chosen: Preferences, frame_id: int) -> Photo | None:
    return as_photo(row, chosen) if (row := session.get(FrameRow, frame_id)) else None


def waiting_photos(session: Session, chosen: Preferences, limit: int | None = None) -> list[Photo]:
    return [as_photo(row, chosen) for row in session.scalars(_BY_TIME.where(FrameRow.bridge.is_(None)).limit(limit))]


def chosen_photos(session: Session, chosen: Preferences, choice: Choice, limit: int, offset: int = 0) -> list[Photo]:
    query = _BY_TIME.where(FrameRow.bridge == choice.bridge, FrameRow.withdrawn == choice.withdrawn)
    if choice.photo:
        query = query.where(FrameRow.id == choice.photo)
    if choice.inspection:
        query = query.where(FrameRow.inspection == choice.inspection)
    if choice.folder:
        inside = f"{choice.folder}/"
        query = query.where(
            (FrameRow.folder == choice.folder) | (func.substr(FrameRow.folder, 1, len(inside)) == inside)
        )
    if choice.since:
        query = query.where(FrameRow.taken_at >= choice.since)
    if choice.until:
        query = query.where(FrameRow.taken_at <= choice.until)
    return [as_photo(row, chosen) for row in session.scalars(query.offset(offset).limit(limit))]


def folders_of(session: Session, bridge: str) -> list[str]:
    """List a bridge's folders with photos, and those above them that do not hold all."""
    own = set(session.scalars(select(FrameRow.folder).where(FrameRow.bridge == bridge).distinct())) - {""}
    parents = {str(parent) for folder in own for parent in PurePosixPath(folder).parents[:-1]}
    return sorted(own | {parent for parent in parents if not all(each.startswith(f"{parent}/") for each in own)})


def path_and_outlines(session: Session, frame_id: int) -> tuple[str, list[list[int]]]:
    """Give the path that tells a photo from its namesakes, and the tiles of each of its sightings."""
    return photo_path(session, session.get_one(FrameRow, frame_id)), [s.tiles for s in sightings_in(session, frame_id)]


def tile_at(session: Session, frame_id: int, x: float, y: float) -> tuple[int, bytes | None, bool]:
    """Give the tile at shares of a photo's width and height, its JPEG if that is held, and whether it is awaited."""
    frame = session.get_one(FrameRow, frame_id)
    held = evidence_of(session, frame, [tile := frame.grid.tile_at(x * frame.width, y * frame.height)])
    return tile, held[0].jpeg if held else None, tile in frame.wanted and tile not in frame.gone and not frame.complete
