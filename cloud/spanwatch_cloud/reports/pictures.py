"""Pictures of sightings, as JPEG."""

from collections.abc import Iterable, Sequence
from itertools import compress

import cv2
import numpy as np

from spanwatch_cloud.detection.scan import Scan
from spanwatch_cloud.store.tables import EvidenceRow, SightingRow
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.quality import caveats
from spanwatch_shared.pictures.scale import Scale
from spanwatch_shared.signatures.evidence import decode_evidence, decode_overview
from spanwatch_shared.signatures.tiles import TILE_PX, Box, Grid

_MARK = (20, 90, 240)  # orange, as blue, green, red
_MAX_MOSAIC_PX = 4800
_PLACE_PX = 640


def annotated(gray: Gray, result: Scan, scale: Scale | None) -> bytes:
    """The whole photo with each sighting outlined and scored. What was not inspected is tinted blue."""
    picture = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    for box in compress(result.grid.boxes, result.skipped):
        picture[box.slices] = gray[box.slices][..., None] // 2 + np.array([110, 60, 20], np.uint8)
    weight = max(2, max(gray.shape) // 600)

    def write(text: str, x: int, y: int) -> None:
        origin = (x + 3 * weight, y + 10 * weight)
        cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.3 * weight, _MARK, weight // 2 + 1, cv2.LINE_AA)

    for sighting in result.sightings:
        _outline(picture, result.grid, sighting.tiles, 0, 0, 1, weight)
        write(f"{sighting.score:.2f}", *result.grid.boxes[sighting.tiles[0]][:2])
    if result.unusable:
        write(f"not inspected: {result.unusable}", 0, 0)
    for line, caveat in enumerate(
        [] if result.unusable else caveats(result.skipped, scale.mm_per_px if scale else None)
    ):
        write(caveat, 0, 12 * weight * line)
    return _jpeg(picture)


def place_in_frame(sighting: SightingRow) -> bytes:
    frame = sighting.frame
    scale = _PLACE_PX / max(frame.width, frame.height)
    picture = cv2.cvtColor(_backdrop(sighting, Box(0, 0, frame.width, frame.height), scale), cv2.COLOR_GRAY2BGR)
    _outline(picture, frame.grid, sighting.tiles, 0, 0, scale, 3)
    return _jpeg(picture)


def close_up(sighting: SightingRow, evidence: EvidenceRow) -> bytes:
    """One tile, pixel for pixel."""
    box = sighting.frame.grid.boxes[evidence.tile]
    if (box.width, box.height) == (TILE_PX, TILE_PX):
        return evidence.jpeg
    return _jpeg(decode_evidence(evidence.jpeg)[: box.height, : box.width])


def mosaic(sighting: SightingRow, evidence: Iterable[EvidenceRow]) -> bytes:
    """The sighting and a tile around it. Where no pixels were sent, the overview is shown, darkened."""
    frame, box = sighting.frame, sighting.box
    left, top = max(0, box.x - TILE_PX), max(0, box.y - TILE_PX)
    right, bottom = min(frame.width, box.x + box.width + TILE_PX), min(frame.height, box.y + box.height + TILE_PX)
    scale = min(1, _MAX_MOSAIC_PX / max(right - left, bottom - top))
    gray = cv2.convertScaleAbs(_backdrop(sighting, Box(left, top, right - left, bottom - top), scale), alpha=0.8)
    for each in evidence:
        tile = frame.grid.boxes[each.tile]
        pixels = decode_evidence(each.jpeg)[: tile.height, : tile.width]
        _paste(gray, _scaled(pixels, scale), round((tile.x - left) * scale), round((tile.y - top) * scale))
    picture = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    _outline(picture, frame.grid, sighting.tiles, left, top, scale, max(2, max(gray.shape) // 700))
    return _jpeg(picture)


def _backdrop(sighting: SightingRow, box: Box, scale: float) -> Gray:
    frame = sighting.frame
    assert frame.data, "retention never touches a frame with a sighting"
    overview = decode_overview(frame.data.overview)
    across, down = overview.shape[1] / frame.width, overview.shape[0] / frame.height
    to_overview = np.array([[across / scale, 0, box.x * across - 0.5], [0, down / scale, box.y * down - 0.5]])
    size = max(1, round(box.width * scale)), max(1, round(box.height * scale))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(overview, to_overview, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _scaled(pixels: Gray, scale: float) -> Gray:
    size = [int(np.ceil(side * scale)) for side in pixels.shape[::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _paste(picture: Gray, pixels: Gray, x: int, y: int) -> None:
    source = pixels[max(0, -y) : max(0, picture.shape[0] - y), max(0, -x) : max(0, picture.shape[1] - x)]
    picture[max(0, y) :, max(0, x) :][: source.shape[0], : source.shape[1]] = source


def _outline(picture: Array, grid: Grid, tiles: Sequence[int], left: int, top: int, scale: float, weight: int) -> None:
    """Only the outer border, so that no line hides the crack."""
    boxes = np.array([grid.boxes[tile] for tile in tiles])
    corners = np.rint((np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) - [left, top] * 2) * scale).astype(int)
    origin = corners[:, :2].min(axis=0)
    mask = np.zeros((corners[:, 2:].max(axis=0) - origin + 1)[::-1], np.uint8)
    for x, y, right, bottom in corners - [*origin] * 2:
        mask[y : max(bottom, y + 1), x : max(right, x + 1)] = 1
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=origin.tolist())[0]
    cv2.drawContours(picture, contours, -1, _MARK, weight)


def _jpeg(picture: Array) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
