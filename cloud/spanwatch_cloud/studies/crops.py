"""Two folders of crops, read once: each distinct picture with its label, its signature and a study's features."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from spanwatch_cloud.training.labelled import OnError
from spanwatch_cloud.vision.context import signature_features
from spanwatch_shared.arrays import Array, Bytes, Gray
from spanwatch_shared.console import count, one_line
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.parallel import run_ahead
from spanwatch_shared.pictures.files import find_photos
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.crack_hash import shipped_hasher
from spanwatch_shared.signatures.signing import sign
from spanwatch_shared.signatures.tiles import TILE_PX

MIN_CROP_PX, MAX_CROP_PX = 32, 1024
_FEWEST = 10  # of each label: some of the classifiers cannot be fitted on fewer


@dataclass(frozen=True)
class Plan:
    cracked: Path
    uncracked: Path
    folds: int
    seed: int = 0
    limit: int | None = None
    """Of the crops taken from each folder."""

    @property
    def folders(self) -> dict[bool, Path]:
        return {True: self.cracked, False: self.uncracked}


@dataclass(frozen=True)
class Crops:
    """A study's crops, one to a row."""

    paths: list[Path]
    cracked: Array
    features: Array
    signatures: Array
    """As a classifier takes them."""
    seen: Array
    """Whether the shipped crack hash was fitted on the crop's file."""
    sizes: dict[bool, Counter[tuple[int, ...]]]
    """Of the pictures in each folder, as width and height."""
    copies: int
    errors: list[str]


@dataclass
class _Crop:
    path: Path
    cracked: bool
    size: tuple[int, ...]
    features: Array
    signature: Bytes
    seen: bool


def read_crops(plan: Plan, describe: Callable[[Gray], Array], fewest: int, most: int, on_error: OnError) -> Crops:
    """Read and describe a study's crops: at least `fewest` of each label, and at most `most` of both together.

    Files with the same pixels count once, so that no copy can be on the other side of a split.
    """
    fewest = max(fewest, _FEWEST)
    labels = _choose(plan, fewest, most)
    found: dict[bytes, _Crop] = {}
    disputed: set[bytes] = set()
    errors, copies = [], 0

    def fail(message: str) -> None:
        errors.append(one_line(message))
        with tqdm.external_write_mode():
            on_error(message)

    readings = run_ahead(lambda each: _read(*each, describe), labels)
    for (path, _), reading in tqdm(readings, "crops", len(labels), unit="crop", mininterval=1):
        try:
            pixels, crop = reading.result()
        except SpanwatchError as error:
            fail(f"{path}: {error}")
            continue
        first = found.setdefault(pixels, crop)
        if first.cracked != crop.cracked:
            disputed.add(pixels)
            fail(f"{path}: the same picture as {first.path}, which has the other label; both are left out")
        elif first is not crop:
            first.seen |= crop.seen
            copies += 1

    crops = [crop for pixels, crop in found.items() if pixels not in disputed]
    sizes = {label: Counter(crop.size for crop in crops if crop.cracked == label) for label in plan.folders}
    for label, folder in plan.folders.items():
        if (number := sizes[label].total()) < fewest:
            raise SpanwatchError(f"{folder}: only {count(number, 'usable, distinct crop')}; {_need(plan, fewest)}")
    return Crops(
        [crop.path for crop in crops],
        np.array([crop.cracked for crop in crops]),
        np.stack([crop.features for crop in crops]),
        signature_features(np.stack([crop.signature for crop in crops])),
        np.array([crop.seen for crop in crops]),
        sizes,
        copies,
        errors,
    )


def resized(gray: Gray, width: int, height: int) -> Gray:
    grows = width > gray.shape[1] or height > gray.shape[0]
    return cv2.resize(gray, (width, height), interpolation=cv2.INTER_LINEAR if grows else cv2.INTER_AREA)


def _choose(plan: Plan, fewest: int, most: int) -> list[tuple[Path, bool]]:
    """What the names alone can tell is refused before any picture is read."""
    if plan.limit and plan.limit < fewest:
        raise SpanwatchError(f"--limit {plan.limit} is too low; {_need(plan, fewest)}")
    rng, chosen = np.random.default_rng(plan.seed), []
    for label, folder in plan.folders.items():
        if len(paths := find_photos([folder])) < fewest:
            present = f"only {count(len(paths), 'picture')}" if paths else "no pictures"
            raise SpanwatchError(f"{folder}: {present}; {_need(plan, fewest)}")
        chosen += [(paths[index], label) for index in np.sort(rng.permutation(len(paths))[: plan.limit])]
    if len(chosen) > most:
        raise SpanwatchError(
            f"{len(chosen):,} crops are past this study's limit of {most:,}, since its cost grows with the square of "
            f"their number; --limit {most // 2} takes a sample"
        )
    return chosen


def _need(plan: Plan, fewest: int) -> str:
    return f"with {plan.folds} folds, the study needs {fewest} crops of each label"


def _read(path: Path, cracked: bool, describe: Callable[[Gray], Array]) -> tuple[bytes, _Crop]:
    """The crop, after a digest of its pixels."""
    photo, hasher = read_photo(path), shipped_hasher()
    height, width = photo.gray.shape
    if min(width, height) < MIN_CROP_PX or max(width, height) > MAX_CROP_PX:
        raise SpanwatchError(f"{width} × {height} px is no crop: each side must be {MIN_CROP_PX} to {MAX_CROP_PX} px")
    scale = min(1, TILE_PX / max(width, height))  # one label, so one tile, as in training
    signature = sign(resized(photo.gray, round(width * scale), round(height * scale)), hasher)[0]
    digest = hashlib.sha256(width.to_bytes(2) + photo.gray.tobytes()).digest()
    return digest, _Crop(path, cracked, (width, height), describe(photo.gray), signature, hasher.has_seen(photo.sha256))
