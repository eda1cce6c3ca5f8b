"""Read parts of a large raster as gray pixels, colour and a mask, in little memory."""

import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkstemp
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.colour import CHROMA_STEP_PX, Chroma
from spanwatch_shared.signatures.evidence import halved
from spanwatch_shared.signatures.tiles import Box

CELL_PX = 16
"""Windows begin at multiples of this."""
_CHUNK_PIXELS, _CACHE_BYTES = 2_100_000, 24_000_000

_Chunks = list[tuple[int, tuple[int, ...]]]
"""Where each begins in a file, and its shape."""


class _TemporaryFile:
    """It is deleted once nothing refers to this. A copy in another process does not delete it."""

    def __init__(self) -> None:
        handle, name = mkstemp(prefix="spanwatch-")
        os.close(handle)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


@dataclass(frozen=True)
class WindowPixels:
    """A window's pixels. They wait in a temporary file, so that only the process that works on them holds them."""

    file: _TemporaryFile
    planes: tuple[_Chunks, _Chunks, _Chunks]
    """Of its gray pixels, its colour and its mask."""

    def gray(self) -> Gray:
        return self._read(0)

    def chroma(self) -> Chroma:
        return chroma if (chroma := self._read(1)).size else None

    def valid(self) -> Array:
        """Give the share of each square of `CHROMA_STEP_PX` that has data, up to 255."""
        return self._read(2)

    def _read(self, plane: int) -> Array:
        shapes = [shape for _, shape in self.planes[plane]]
        whole, top = np.empty((sum(shape[0] for shape in shapes), *shapes[0][1:]), np.uint8), 0
        with self.file.path.open("rb") as file:
            for place, (rows, *_) in self.planes[plane]:
                file.seek(place)
                file.readinto(whole[top : top + rows].ravel().data)
                top += rows
        return whole


def read_windows(source: Any, boxes: Sequence[Box]) -> list[WindowPixels]:
    """Read windows that lie side by side, a few rows at a time."""
    left, top, height = boxes[0].x, boxes[0].y, boxes[0].height
    width = boxes[-1].x + boxes[-1].width - left
    step = max(1, _CHUNK_PIXELS // width // CELL_PX) * CELL_PX
    temporary = _TemporaryFile()
    windows = [WindowPixels(temporary, ([], [], [])) for _ in boxes]
    with temporary.path.open("wb") as file:
        for start in range(top, top + height, step):
            gray, chroma, valid = _chunk(source, Box(left, start, width, min(step, top + height - start)))
            for box, window in zip(boxes, windows, strict=True):
                first, last = box.x - left, box.x - left + box.width
                cells = np.s_[:, first // CHROMA_STEP_PX : -(-last // CHROMA_STEP_PX)]
                parts = gray[:, first:last], chroma[cells], valid[cells]
                for chunks, plane in zip(window.planes, parts, strict=True):
                    chunks.append((file.tell(), plane.shape))
                    file.write(plane.ravel().data)
    return windows


def _chunk(source: Any, box: Box) -> tuple[Gray, Array, Array]:
    """Its gray pixels, its colour, and where it has data. A gray picture's colour has no planes."""
    import rasterio

    window, cells = (
        ((box.y, box.y + box.height), (box.x, box.x + box.width)),
        [-(-s // CHROMA_STEP_PX) for s in box[2:]],
    )
    kinds, flags = [each.name for each in source.colorinterp], {each.name for each in source.mask_flag_enums[0]}
    is_rgb = source.count >= 3 and kinds[1] != "alpha"
    bands = [
        kinds.index(name) + 1 if name in kinds else index for index, name in enumerate(("red", "green", "blue"), 1)
    ]
    bands = (bands if is_rgb else [1]) + ([kinds.index("alpha") + 1] if "alpha" in kinds else [])
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        planes = source.read(bands, window=window)
        if "alpha" in kinds:
            has_data, planes = planes[-1] > 0, planes[:-1]
        elif "nodata" in flags:
            has_data = (planes != planes.dtype.type(source.nodata)).any(axis=0)
        else:
            has_data = None if "all_valid" in flags else source.read_masks(1, window=window) > 0
    valid = np.full(cells[::-1], 255, np.uint8) if has_data is None else _in_cells(has_data.view(np.uint8) * 255, cells)
    if not valid.any():
        return (
            np.zeros(planes.shape[1:], np.uint8),
            np.zeros((*valid.shape, 2 * (is_rgb or kinds[0] == "palette")), np.uint8),
            valid,
        )
    if kinds[0] == "palette":
        colours = np.array([each[:3] for _, each in sorted(source.colormap(1).items())], np.uint8)
        planes = colours[planes[0]].transpose(2, 0, 1).copy()
    elif (bits := int(source.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8 * planes.itemsize))) != 8:
        planes = (planes >> (bits - 8) if bits > 8 else planes << (8 - bits)).astype(np.uint8)
    if kinds[0] != "palette" and source.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
        planes = ~planes
    if len(planes) == 1:
        return planes[0], np.empty((*valid.shape, 0), np.uint8), valid
    small = cv2.cvtColor(cv2.merge([_in_cells(each, cells) for each in planes]), cv2.COLOR_RGB2YCrCb)
    return cv2.cvtColor(cv2.merge(list(planes)), cv2.COLOR_RGB2GRAY), small[..., [2, 1]], valid


def _in_cells(plane: Gray, cells: Sequence[int]) -> Gray:
    bottom, right = np.multiply(cells[::-1], CHROMA_STEP_PX) - plane.shape
    whole = cv2.copyMakeBorder(plane, 0, bottom, 0, right, cv2.BORDER_REPLICATE) if bottom or right else plane
    return halved(halved(whole))


def filled(picture: Array, valid: Array) -> Array:
    """Fill where there is no data with the tone of the nearest that has, so that the margin makes no edge."""
    whole = cv2.erode((valid == 255).view(np.uint8), np.ones((3, 3), np.uint8))
    size = [max(1, side // 4) for side in whole.shape[::-1]]
    coarse = cv2.resize(whole * 255, size, interpolation=cv2.INTER_AREA) == 255
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    nearest = distance_transform_edt(~coarse, return_distances=False, return_indices=True)
    fill = cv2.resize(cv2.blur(small[nearest[0], nearest[1]], (3, 3)), picture.shape[1::-1])
    return cv2.copyTo(picture, cv2.resize(whole, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST), fill)
