"""Pictures of stored sightings and frames, as JPEG. A sighting is given as its row or its id."""

from collections.abc import Iterable, Sequence
from itertools import compress

import cv2
import numpy as np
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import stored_measures
from spanwatch_cloud.findings.wording import in_units
from spanwatch_cloud.queries.series import focus_of as focus_of
from spanwatch_cloud.scanning import overlay
from spanwatch_cloud.scanning.overlay import Window
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import FrameRow, SightingRow
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.masks import Masks, cover
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from spanwatch_shared.signatures.tiles import TILE_PX, Box

_MAX_WHOLE_PX = 4800
_PLACE_PX = 768
_GONE = 60


def close_up(
    session: Session,
    sighting: SightingRow | str,
    traced: bool = True,
    size: tuple[int, int] = (512, 384),
    at: Array | None = None,
) -> bytes:
    """Draw a sighting pixel for pixel, around the place where its width was read, or `at`."""
    sighting = session.get_one(SightingRow, sighting) if isinstance(sighting, str) else sighting
    frame, (x, y) = sighting.frame, focus_of(sighting) if at is None else at
    width, height = min(size[0], frame.width), min(size[1], frame.height)
    left, top = (
        np.clip([x - width / 2, y - height / 2], 0, [frame.width - width, frame.height - height]).astype(int).tolist()
    )
    return _of_sighting(session, sighting, Window(Box(left, top, width, height)), traced)


def whole(session: Session, sighting: SightingRow | str, traced: bool = True, most_px: int = _MAX_WHOLE_PX) -> bytes:
    sighting = session.get_one(SightingRow, sighting) if isinstance(sighting, str) else sighting
    frame, box, margin = sighting.frame, sighting.box, TILE_PX // 2
    left, top = max(0, box.x - margin), max(0, box.y - margin)
    right, bottom = min(frame.width, box.x + box.width + margin), min(frame.height, box.y + box.height + margin)
    window = Window(Box(left, top, right - left, bottom - top), min(1, most_px / max(right - left, bottom - top)))
    return _of_sighting(session, sighting, window, traced)


def place_in_frame(frame: FrameRow, outlined: Iterable[Sequence[int]], most_px: int = _PLACE_PX) -> bytes:
    """Draw a frame's overview, with groups of tiles outlined. What was not inspected is blue."""
    window = Window(Box(0, 0, frame.width, frame.height), most_px / max(frame.width, frame.height))
    picture = cv2.cvtColor(gray := _backdrop(frame, window), cv2.COLOR_GRAY2BGR)
    for box in compress(frame.grid.boxes, frame.skipped):
        part = Box(*(round(value * window.zoom) for value in box)).slices
        picture[part] = overlay.tinted(gray[part])
    for tiles in outlined:
        overlay.outline(picture, window, frame.grid, tiles, 3 if most_px > 300 else 2)
    return overlay.as_jpeg(picture)


def overview(session: Session, frame_id: int, *outlined: Sequence[int], most_px: int = _PLACE_PX) -> bytes:
    return place_in_frame(session.get_one(FrameRow, frame_id), outlined, most_px)


def place_of(session: Session, sighting_id: str, most_px: int = _PLACE_PX) -> bytes:
    sighting = session.get_one(SightingRow, sighting_id)
    return place_in_frame(sighting.frame, [sighting.tiles], most_px)


def with_masks(session: Session, frame_id: int, masks: Masks) -> bytes:
    frame = session.get_one(FrameRow, frame_id)
    gray = _backdrop(frame, Window(Box(0, 0, frame.width, frame.height), _PLACE_PX / max(frame.width, frame.height)))
    picture, hidden = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), cover(masks, gray.shape[1], gray.shape[0], 0) > 0
    picture[hidden] = overlay.tinted(gray)[hidden]
    return overlay.as_jpeg(picture)


def _of_sighting(session: Session, sighting: SightingRow, window: Window, traced: bool) -> bytes:
    """Where no pixels were sent, the overview is shown, darkened."""
    frame, (x, y, width, height) = sighting.frame, window.box
    gray = cv2.convertScaleAbs(_backdrop(frame, window), alpha=0.85)
    boxes = frame.grid.boxes
    in_view = [t for t, box in enumerate(boxes) if x - TILE_PX < box.x < x + width and y - TILE_PX < box.y < y + height]
    for each in evidence_of(session, frame, in_view):
        box = boxes[each.tile]
        size = [int(np.ceil(side * window.zoom)) for side in box[2:]]
        pixels = cv2.resize(decode_evidence(each.jpeg)[: box.height, : box.width], size, interpolation=cv2.INTER_AREA)
        _paste(gray, pixels, round((box.x - x) * window.zoom), round((box.y - y) * window.zoom))
    picture, weight = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR), max(1, max(gray.shape) // 900)
    if traced and (trace := Trace.unpack(sighting.trace)).lines:
        overlay.draw_trace(picture, window, trace, weight)
        overlay.draw_widths(picture, window, trace, stored_measures(sighting.measures), weight)
    elif traced:
        overlay.outline(picture, window, frame.grid, sighting.tiles, weight)
    chosen = preferences(session)
    overlay.scale_bar(picture, window, in_units(frame.mm_per_px, chosen) if frame.mm_per_px else None, chosen.units)
    return overlay.as_jpeg(picture)


def _backdrop(frame: FrameRow, window: Window) -> Gray:
    if not frame.data:  # retention has removed it
        return np.full(window.size[::-1], _GONE, np.uint8)
    overview, (box, zoom) = decode_overview(frame.data.overview), window
    across, down = overview.shape[1] / frame.width, overview.shape[0] / frame.height
    to_overview = np.array([[across / zoom, 0, box.x * across - 0.5], [0, down / zoom, box.y * down - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(overview, to_overview, window.size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _paste(picture: Gray, pixels: Gray, x: int, y: int) -> None:
    source = pixels[max(0, -y) : max(0, picture.shape[0] - y), max(0, -x) : max(0, picture.shape[1] - x)]
    picture[max(0, y) :, max(0, x) :][: source.shape[0], : source.shape[1]] = source
