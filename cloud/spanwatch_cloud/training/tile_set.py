"""Labelled tiles in memory, for fitting a network."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from spanwatch_cloud.training.labelled import UNLABELLED, LabelledPhoto
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.errors import SpanwatchError


@dataclass(frozen=True)
class TileSet:
    tiles: list[Gray]
    cracked: Array
    collections: Array
    photos: set[bytes]

    def balance(self) -> Array:
        """Give sampling weights: each label of each collection is drawn by the square root of its size."""
        _, kind, sizes = np.unique(2 * self.collections + self.cracked, return_inverse=True, return_counts=True)
        return np.asarray(np.where(self.cracked, 1.3, 1) / np.sqrt(sizes[kind]))


def is_held_out(sha256: bytes) -> bool:
    """Tell whether a photo is in the quarter kept from networks, for validation and the models that build on them."""
    return sha256[0] % 4 == 0


def split_tiles(photos: Iterable[LabelledPhoto]) -> tuple[TileSet, TileSet]:
    """Split the labelled tiles into those to fit on and those held out."""
    rows: tuple[list[tuple[Gray, bool, int, bytes]], ...] = ([], [])
    collections: dict[str, int] = {}
    for each in photos:
        collection = collections.setdefault(each.collection, len(collections))
        rows[is_held_out(each.photo.sha256)].extend(
            (tile.copy(), bool(label), collection, each.photo.sha256)
            for tile, label in zip(each.tiles, each.labels, strict=True)
            if label != UNLABELLED
        )
    if any(len({row[1] for row in side}) < 2 for side in rows):
        raise SpanwatchError("too few photos: cracked and uncracked tiles are needed both to fit and to validate")
    fitted, held_out = (
        TileSet(list(tiles), np.array(cracked), np.array(collection), set(sha256))
        for tiles, cracked, collection, sha256 in (zip(*side, strict=True) for side in rows)
    )
    return fitted, held_out
