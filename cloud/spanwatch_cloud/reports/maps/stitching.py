"""Stitch the photos of a surface. Each place is drawn from the photo that has it nearest to its middle."""

from collections.abc import Iterable

import cv2
import numpy as np
import shapely
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.coverage import PlacedPhoto, rings_of
from spanwatch_cloud.findings.maps import photos_within
from spanwatch_cloud.reports.frame_picture import FramePicture, to_window
from spanwatch_cloud.reports.pictures import VIEWER_TILE_PX
from spanwatch_cloud.scanning.overlay import Window, as_jpeg
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_cloud.vision.registration import to_overview, zoom_at
from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.evidence import OVERVIEW_PX
from spanwatch_shared.signatures.tiles import Box

_FEATHER = 0.12  # of the way from a photo's edge to its middle
_MIDDLE_GRAY, _MOST_GAIN = 150, 1.8
_BEHIND = 40
_RISE = np.minimum(np.arange(1, 65), np.arange(64, 0, -1)) / 32
_WEIGHTS = np.sqrt(np.outer(_RISE, _RISE)).astype(np.float32)


def stitch(session: Session, photos: Iterable[PlacedPhoto], window: Window, background: int) -> Array:
    """Draw a window of a surface as BGR. Photos are brought to one brightness, but an orthomosaic is left as it is."""
    canvas = np.full((*window.size[::-1], 3), background, np.uint8)
    best, onto = np.zeros(canvas.shape[:2], np.float32), to_window(window)
    for photo in photos:
        bounds = window.at(np.reshape(shapely.bounds(photo.footprint), (2, 2)))
        start, end = (bounds + np.array([[0], [2]])).clip(0, window.size).astype(int)
        if (end <= start).any():
            continue
        size, part = (end - start).tolist(), np.s_[start[1] : end[1], start[0] : end[0]]
        to_part = np.array([[1, 0, -start[0]], [0, 1, -start[1]], [0, 0, 1]]) @ onto
        spread = np.linalg.inv(to_overview(_WEIGHTS, (photo.grid.width, photo.grid.height)))
        weights = cv2.warpPerspective(
            _WEIGHTS, to_part @ photo.transform @ spread, size, borderMode=cv2.BORDER_REPLICATE
        )
        rings = [ring @ to_part[:2, :2].T + to_part[:2, 2] for each in rings_of(photo.footprint) for ring in each]
        weights = weights * cv2.fillPoly(
            np.zeros(size[::-1], np.uint8), [np.rint(each).astype(np.int32) for each in rings], 1
        )
        alpha = np.where(best[part] > 0, ((weights - best[part]) / _FEATHER + 0.5).clip(0, 1), 1) * (weights > 0)
        if alpha.any():
            picture = _laid(session, photo, np.linalg.inv(to_part @ photo.transform), size)
            canvas[part] = cv2.blendLinear(picture, canvas[part], alpha := alpha.astype(np.float32), 1 - alpha)
            best[part] = np.maximum(best[part], weights)
    return canvas


def _laid(session: Session, photo: PlacedPhoto, transform: Array, size: list[int]) -> Array:
    frame = session.get_one(FrameRow, photo.frame_id)
    shown_px = max(frame.width, frame.height) / zoom_at(np.divide([size], 2), transform)[0]
    picture = FramePicture(session, frame, original=shown_px > 1.5 * OVERVIEW_PX)
    laid = picture.draw_laid(Window(Box(0, 0, *size)), transform, endless=True)
    gain = 1 if photo.is_rectified else np.clip(_MIDDLE_GRAY / max(1, picture.brightness), 1 / _MOST_GAIN, _MOST_GAIN)
    return cv2.convertScaleAbs(laid, alpha=gain)


def map_tile(session: Session, surface_id: int, day: str, level: int, column: int, row: int) -> bytes:
    """Draw a tile of the Map page. Each level halves the one before."""
    x, y, side_px = (each * (VIEWER_TILE_PX << level) for each in (column, row, 1))
    photos = photos_within(session, surface_id, day, (x, y, x + side_px, y + side_px))
    return as_jpeg(stitch(session, photos, Window(Box(x, y, side_px, side_px), 0.5**level), _BEHIND))
