"""The tiles of one crack in one frame."""

from collections.abc import Collection, Container
from dataclasses import dataclass, replace

import cv2
import numpy as np

from spanwatch_shared.arrays import Array
from spanwatch_shared.signatures.tiles import Box, Grid


@dataclass(frozen=True)
class Sighting:
    tiles: tuple[int, ...]
    box: Box
    score: float
    """That of its surest tile."""
    verified: bool
    """False if the pixels of any of its tiles were gone, so that only the screen has seen it."""


def runs_of(grid: Grid, tiles: Collection[int]) -> list[list[int]]:
    """Group tiles that touch, by a side or a corner, in the order of their first."""
    chosen = np.isin(np.arange(len(grid)), list(tiles)).reshape(grid.shape)
    regions, runs = cv2.connectedComponents(chosen.view(np.uint8), connectivity=8)[1].ravel(), dict[int, list[int]]()
    for tile in sorted(tiles):
        runs.setdefault(int(regions[tile]), []).append(tile)
    return list(runs.values())


def sighting_of(grid: Grid, tiles: list[int], scores: Array, gone: Container[int]) -> Sighting:
    score, verified = round(float(scores[tiles].max()), 4), not any(tile in gone for tile in tiles)
    return Sighting(tuple(tiles), _box_around(grid, tiles), score, verified)


def placed(sighting: Sighting, grid: Grid, tiles: list[int]) -> Sighting:
    """Give a sighting other tiles."""
    return replace(sighting, tiles=tuple(tiles), box=_box_around(grid, tiles))


def _box_around(grid: Grid, tiles: list[int]) -> Box:
    boxes = [grid.boxes[tile] for tile in tiles]
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right, bottom = max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
    return Box(left, top, right - left, bottom - top)
