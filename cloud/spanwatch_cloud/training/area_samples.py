"""The public pictures that the shipped heads are fitted on, as a worker would see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from msgspec import structs
from numpy.random import Generator

from spanwatch_cloud.synthetic.strokes import log_uniform
from spanwatch_cloud.training.area_heads import UNTAUGHT, AreaBase, Outlined, fit_head, joined
from spanwatch_cloud.vision.areas.features import Described, colour_overview, describe
from spanwatch_cloud.vision.areas.heads import Heads
from spanwatch_cloud.vision.defects import EXPOSED_BAR, LEAKAGE, SHIPPED_AREAS, SPALL
from spanwatch_shared.arrays import Array
from spanwatch_shared.pictures.photos import read_photo
from spanwatch_shared.signatures.evidence import encode_overview, encode_overview_chroma

_SPALL, _BAR, _CORROSION, _LEAKAGE = 1, 2, 3, 4  # in the masks
# For each set: its files, the step between those that are used, and how often each is seen again in another way.
_SETS = {
    "mdmcs": ("damage/images/mdmcs-*", 1, 7),
    "tunnel": ("damage/images/tunnel-*", 1, 1),
    "sdnet": ("sdnet/train/*.jpg", 1, 0),
    "scenes": ("scenes/train/*", 1, 1),
    "graffiti": ("graffiti/*", 1, 0),
    "plaster": ("crack-masks/plaster/images/*", 7, 0),
    "grooved": ("crack-masks/grooved/images/*", 16, 0),
    "metu": ("metu/*/*[!05].jpg", 40, 0),
}
# Leakage is labelled only in the tunnels, and bars only in MDMCS.
_WEIGHTS = {"mdmcs": (1.5, 3, 0.2), "tunnel": (0.7, 0.3, 1.5)}
_OTHER_WEIGHTS = (1, 1, 0.4)
_HEADS = {
    SPALL: structs.replace(UNTAUGHT, outline_at=-1, report_at=0.5, trusted=True),
    EXPOSED_BAR: structs.replace(UNTAUGHT, outline_at=-2.5, report_at=-2),
    LEAKAGE: structs.replace(UNTAUGHT, outline_at=-1, report_at=0),
}
_STIFFNESS = 3e-3
_BASE_OF_A_KIND, _BASE_SOUND = 330, 1400


@dataclass(frozen=True)
class AreaSample:
    collection: str
    source: str
    """Pictures that were cut from one photo share it."""
    path: Path
    altered: bool
    picture: Described
    covered: Array
    """(rows, columns, kinds) for its cells, in the order of `SHIPPED_AREAS`."""

    def outlined(self, defect: str) -> Outlined:
        kind = SHIPPED_AREAS.index(defect)
        return Outlined(
            self.picture, self.covered[..., kind].copy(), _WEIGHTS.get(self.collection, _OTHER_WEIGHTS)[kind]
        )


def read_area_samples(data: Path) -> Iterator[AreaSample]:
    rng = np.random.default_rng(0)
    for collection, (pattern, step, again) in _SETS.items():
        for path in sorted(data.glob(pattern))[::step]:
            photo = read_photo(path)
            bgr = colour_overview(encode_overview(photo.gray), encode_overview_chroma(photo.chroma))
            masks = masks_of(path, bgr.shape) if collection in _WEIGHTS else np.zeros(bgr.shape, np.float32)
            source = "_".join(path.stem.split("_")[:3]) if collection == "tunnel" else path.stem
            for turn in range(1 + again + 2 * int(masks[..., -1].any())):
                pixels, covered = _altered(rng, bgr, masks) if turn else (bgr, masks)
                picture = describe(pixels)
                covered = cv2.resize(covered, picture.light.shape[::-1], interpolation=cv2.INTER_AREA)
                yield AreaSample(collection, source, path, bool(turn), picture, covered)


def masks_of(picture: Path, shape: tuple[int, ...]) -> Array:
    """Read a picture's masks, one for each of `SHIPPED_AREAS`. A spall takes in its bars and their rust."""
    content = np.fromfile(picture.parents[1] / "masks" / f"{picture.stem}.png", np.uint8)
    labels = cv2.resize(
        np.asarray(cv2.imdecode(content, cv2.IMREAD_GRAYSCALE)), shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    spall = np.isin(labels, (_SPALL, _BAR, _CORROSION) if (labels == _SPALL).any() else _BAR)
    return np.dstack([spall, labels == _BAR, labels == _LEAKAGE]).astype(np.float32)


def fit_heads(samples: Sequence[AreaSample]) -> Heads:
    rng = np.random.default_rng(0)
    return {
        defect: fit_head(joined(each.outlined(defect).patches(rng) for each in samples), start, _STIFFNESS)
        for defect, start in _HEADS.items()
    }


def base_of(samples: Sequence[AreaSample]) -> AreaBase:
    plain, rng = [each for each in samples if not each.altered], np.random.default_rng(0)
    features = np.vstack([np.vstack(list(each.picture.features)) for each in plain])
    shares = (
        cv2.resize(each.covered, each.picture.features.shape[1::-1], interpolation=cv2.INTER_AREA) for each in plain
    )
    covered = np.vstack([np.vstack(list(each)) for each in shares])
    kinds = [rng.permutation(np.flatnonzero(each > 0.5))[:_BASE_OF_A_KIND] for each in covered.T]
    chosen = np.concatenate([*kinds, rng.permutation(np.flatnonzero(~covered.any(axis=1)))[:_BASE_SOUND]])
    return AreaBase(features[chosen], covered[chosen])


def _altered(rng: Generator, bgr: Array, masks: Array) -> tuple[Array, Array]:
    """From another distance and side, and in other light."""
    size, zoom = np.array(bgr.shape[1::-1]), log_uniform(rng, 0.4, 1.8)
    move: Array = cv2.getRotationMatrix2D(tuple(size / 2), rng.choice([0, 0, 90, 180, 270]) + rng.normal(0, 10), zoom)
    move[:, 2] += rng.uniform(-0.2, 0.2, 2) * size
    soft, way = cv2.GaussianBlur(bgr, (0, 0), 0.35 / zoom) if zoom < 0.8 else bgr, rng.choice([1, -1])
    bgr, masks = (
        cv2.warpAffine(each, move, size.tolist(), borderMode=cv2.BORDER_REFLECT)[:, ::way] for each in (soft, masks)
    )
    gray = bgr.mean(axis=2, keepdims=True)
    tinted = (gray + (bgr - gray) * rng.uniform(0.4, 1.3)) * np.exp(rng.normal(0, 0.04, 3) + rng.normal(0, 0.2))
    return tinted.clip(0, 255).astype(np.uint8), np.ascontiguousarray(masks)
