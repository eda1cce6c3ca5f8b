"""Join cracked tiles that touch, by a side or a corner."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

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


def find_sightings(
    grid: Grid, scores: Array, cracked_at: float, with_pixels: Container[int], also: Sequence[int] = ()
) -> list[Sighting]:
    """Join cracked tiles into sightings, ordered by first tile. Those in `also` count whatever their score."""
    cracked = scores >= cracked_at
    cracked[list(also)] = True
    regions = cv2.connectedComponents(cracked.reshape(grid.shape).astype(np.uint8), connectivity=8)[1].ravel()
    runs: dict[int, list[int]] = {}
    for tile in np.flatnonzero(cracked).tolist():
        runs.setdefault(int(regions[tile]), []).append(tile)
    return [sighting_of(grid, tiles, scores, with_pixels) for tiles in runs.values()]


def sighting_of(grid: Grid, tiles: list[int], scores: Array, with_pixels: Container[int]) -> Sighting:
    boxes = [grid.boxes[tile] for tile in tiles]
    left, top = min(box.x for box in boxes), min(box.y for box in boxes)
    right, bottom = max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
    score, verified = round(float(scores[tiles].max()), 4), all(tile in with_pixels for tile in tiles)
    return Sighting(tuple(tiles), Box(left, top, right - left, bottom - top), score, verified)
