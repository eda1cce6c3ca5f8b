"""Read a frame of which only some tiles are held, without ever laying out the whole of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.tiles import TILE_PX, Grid

APRON_PX = 96
_SLACK_PX = 4
_REMAP_SIDE = 32_000  # OpenCV's limit is 32,766


@dataclass(frozen=True)
class Mosaic:
    grid: Grid
    pixels: Mapping[int, Gray]
    overview: Gray

    @cached_property
    def _held(self) -> Array:
        """By tile, with a last False for -1."""
        return np.isin(np.arange(len(self.grid) + 1), list(self.pixels))

    def _around(self, tile: int) -> Iterator[int]:
        """Yield the held tiles that can reach into a tile's window, itself among them, in rising order."""
        rows, columns = self.grid.shape
        row, column = divmod(tile, columns)
        # Two steps, since the last row and column overlap their neighbours.
        for near_row in range(max(row - 2, 0), min(row + 3, rows)):
            for near_column in range(max(column - 2, 0), min(column + 3, columns)):
                if (near := near_row * columns + near_column) in self.pixels:
                    yield near

    def _window(self, tile: int, corner: Array, size: Array) -> Array:
        """Give a part of the frame within `APRON_PX` of a tile, as float32 that is NaN where nothing is held."""
        (window_x, window_y), (width, height) = corner.tolist(), size.tolist()
        window = np.full((height, width), np.nan, np.float32)
        for near in self._around(tile):
            box = self.grid.boxes[near]
            x, y = box.x - window_x, box.y - window_y
            left, top, right, bottom = max(x, 0), max(y, 0), min(x + box.width, width), min(y + box.height, height)
            if left < right and top < bottom:
                window[top:bottom, left:right] = self.pixels[near][top - y : bottom - y, left - x : right - x]
        return window

    def tiles_at(self, xy: Array) -> Array:
        """Give the (4, points) tiles that cover each point, which differ only in an overlap. -1 is outside."""
        size = np.array([self.grid.width, self.grid.height])
        rows, columns = self.grid.shape
        pixel = np.rint(xy).astype(int)
        first = pixel // TILE_PX
        last = np.where(pixel >= size - TILE_PX, [columns - 1, rows - 1], first)
        tiles = np.stack([down[:, 1] * columns + across[:, 0] for down in (first, last) for across in (first, last)])
        return np.where(((pixel >= 0) & (pixel < size)).all(axis=1), tiles, -1)

    def holders(self, xy: Array) -> Array:
        """Give the first held tile that covers each point, or -1."""
        tiles = self.tiles_at(xy)
        held = self._held[tiles]
        return np.where(held.any(axis=0), tiles[held.argmax(axis=0), np.arange(len(xy))], -1)

    def sample(self, xy: Array, offsets: Array) -> Array:
        """Read gray at `xy` (points, 2) plus `offsets` (points, samples) of x + iy. NaN where nothing is held.

        The first or last offset must be the farthest. A point that reaches past `APRON_PX` is read in the overview.
        """
        levels = np.full(offsets.shape, np.nan, np.float32)
        reach_px = np.abs(offsets[:, [0, -1]]).max(axis=1)
        far = reach_px > APRON_PX
        levels[far] = sample_overview(self.grid, self.overview, (xy[far] @ [1, 1j])[:, None] + offsets[far])
        holders = np.where(far, -1, self.holders(xy))
        order = np.argsort(holders, kind="stable")
        tiles, starts = np.unique(holders[order], return_index=True)
        for tile, points in zip(tiles.tolist(), np.split(order, starts[1:]), strict=False):
            if tile >= 0:
                margin = reach_px[points].max() + _SLACK_PX
                corner, end = (
                    (xy[points].min(axis=0) - margin).astype(int),
                    (xy[points].max(axis=0) + margin).astype(int),
                )
                places = ((xy[points] - corner) @ [1, 1j]).astype(np.complex64)
                levels[points] = look_up(self._window(tile, corner, end - corner), places[:, None] + offsets[points])
        return levels


def sample_overview(grid: Grid, overview: Gray, places: Array) -> Array:
    """Read an overview at places x + iy of its frame. Beyond the frame, its border goes on."""
    x, y = (places.real + 0.5) * overview.shape[1] / grid.width, (places.imag + 0.5) * overview.shape[0] / grid.height
    return look_up(overview.astype(np.float32), x - 0.5 + 1j * (y - 0.5)) if places.size else places.real


def look_up(picture: Array, places: Array) -> Array:
    """Interpolate a picture bilinearly at `places`, a table of complex numbers x + iy."""
    if not places.size:
        return np.empty(places.shape, np.float32)
    if places.shape[1] > _REMAP_SIDE:
        return np.hstack([look_up(picture, half) for half in np.array_split(places, 2, axis=1)])
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
