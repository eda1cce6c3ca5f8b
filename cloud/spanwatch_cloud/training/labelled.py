"""Labelled photos: where they are, and which of their tiles are cracked."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from spanwatch_cloud.training.label_file import LabelledBoxes, read_label_file
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import Photo, read_photo
from spanwatch_shared.signatures.tiles import TILE_PX, Grid, cut_tile, grid_of

UNLABELLED = -1
_MAX_CROP_PX = 2 * TILE_PX

OnError = Callable[[str], None]


@dataclass(frozen=True)
class Labelling:
    path: Path
    collection: str
    """The folder that it came from. Collections are balanced in training and reported apart."""
    truth: LabelledBoxes | bool


@dataclass(frozen=True)
class LabelledPhoto:
    photo: Photo
    collection: str
    labels: Array
    """One int8 a tile: 1, 0 or UNLABELLED."""

    @property
    def tiles(self) -> list[Gray]:
        return [cut_tile(self.photo.gray, box) for box in grid_of(self.photo.gray).boxes]


def find_labellings(
    folders: Iterable[Path], cracked: Iterable[Path], uncracked: Iterable[Path], on_error: OnError
) -> list[Labelling]:
    """Find the labelled photos. `folders` each hold a labels.csv, or a cracked and an uncracked folder."""
    found = [labelling for folder in folders for labelling in _in_folder(folder, on_error)]
    for truth, whole_folders in ((True, cracked), (False, uncracked)):
        for folder in whole_folders:
            found += [Labelling(path, _collection(folder), truth) for path in find_photos([folder])]
    return found


def select(labellings: Iterable[Labelling], only: Sequence[str], exclude: Sequence[str]) -> list[Labelling]:
    """Filter by shell patterns that match the end of a path, such as `metu/*[05].jpg`."""

    def matches(labelling: Labelling, patterns: Sequence[str]) -> bool:
        return any(fnmatch(labelling.path.absolute().as_posix(), f"*/{pattern}") for pattern in patterns)

    return [each for each in labellings if (not only or matches(each, only)) and not matches(each, exclude)]


def read_labelled(labellings: Sequence[Labelling], on_error: OnError, task: str) -> Iterator[LabelledPhoto]:
    """Decode one photo at a time. Copies of a photo count once, so none can be on both sides of a split."""
    seen = set()
    for labelling in tqdm(labellings, desc=task, unit="photo", mininterval=1):
        try:
            labelled = _read(labelling)
        except SpanwatchError as error:
            on_error(f"{labelling.path}: {error}")
            continue
        if labelled.photo.sha256 not in seen:
            seen.add(labelled.photo.sha256)
            yield labelled


def tile_labels(grid: Grid, boxes: LabelledBoxes) -> Array:
    """Give each tile the label of a box that shares at least half of the smaller one's area; cracked wins."""
    tiles = np.array(grid.boxes)
    labels = np.full(len(grid), UNLABELLED, np.int8)
    for box, cracked in boxes:
        if box.x >= grid.width or box.y >= grid.height:
            raise SpanwatchError(f"the labelled box {list(box)} is outside the {grid.width} × {grid.height} px picture")
        far = np.minimum(tiles[:, :2] + tiles[:, 2:], (box.x + box.width, box.y + box.height))
        shared = (far - np.maximum(tiles[:, :2], (box.x, box.y))).clip(0).prod(axis=1)
        covered = 2 * shared >= np.minimum(tiles[:, 2:].prod(axis=1), box.width * box.height)
        labels[covered] = np.maximum(labels[covered], cracked)
    return labels


def _collection(folder: Path) -> str:
    return "/".join(folder.resolve().parts[-2:])


def _in_folder(folder: Path, on_error: OnError) -> list[Labelling]:
    if folder.is_file():
        return _from_label_file(folder, on_error)
    entries = {entry.name.lower(): entry for entry in folder.iterdir()}
    if "labels.csv" in entries:
        return _from_label_file(entries["labels.csv"], on_error)
    if "cracked" in entries and "uncracked" in entries:
        return [
            Labelling(path, _collection(folder), name == "cracked")
            for name in ("cracked", "uncracked")
            for path in find_photos([entries[name]])
        ]
    raise SpanwatchError(
        f"{folder}: no labels.csv, and no folders named cracked and uncracked; "
        "name other folders with --cracked and --uncracked"
    )


def _from_label_file(file: Path, on_error: OnError) -> list[Labelling]:
    """Photos are looked for beside the file and in its `images` folder, in any letter case."""
    present = {
        path.relative_to(folder).as_posix().lower(): path
        for folder in (file.parent / "images", file.parent)
        if folder.is_dir()
        for path in find_photos([folder])
    }
    boxes: dict[Path, LabelledBoxes] = {}
    for name, rows in read_label_file(file, on_error).items():
        exact = file.parent / name
        boxes.setdefault(exact if exact.exists() else present.get(name.lower(), exact), []).extend(rows)
    return [Labelling(path, _collection(file.parent), rows) for path, rows in sorted(boxes.items())]


def _read(labelling: Labelling) -> LabelledPhoto:
    photo, truth = read_photo(labelling.path), labelling.truth
    if not isinstance(truth, bool):
        return LabelledPhoto(photo, labelling.collection, tile_labels(grid_of(photo.gray), truth))
    side = max(photo.gray.shape)
    if TILE_PX < side <= _MAX_CROP_PX:  # a crop has one label, so it must become one tile
        size = [max(1, round(length * TILE_PX / side)) for length in photo.gray.shape[::-1]]
        photo = replace(photo, gray=cv2.resize(photo.gray, size, interpolation=cv2.INTER_AREA))
    elif truth and side > _MAX_CROP_PX:
        raise SpanwatchError(f"a cracked picture over {_MAX_CROP_PX} px needs a labels.csv to say where the crack is")
    return LabelledPhoto(photo, labelling.collection, np.full(len(grid_of(photo.gray)), truth, np.int8))
