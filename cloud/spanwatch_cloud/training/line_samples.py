"""Pictures of concrete whose cracks' centre lines are known, to fit and validate the tracer's segmenter."""

import warnings
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from spanwatch_cloud.synthetic import lookalikes
from spanwatch_cloud.synthetic.cracks import draw_crack
from spanwatch_cloud.synthetic.strokes import blurred, log_uniform, path_through, stroke, waver
from spanwatch_cloud.training.label_file import read_label_file
from spanwatch_cloud.training.samples import photograph
from spanwatch_cloud.vision.measuring.mosaic import Mosaic
from spanwatch_cloud.vision.measuring.paths import find_paths
from spanwatch_cloud.vision.measuring.valleys import find_valleys
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.evidence import decode_evidence, encode_evidence
from spanwatch_shared.signatures.tiles import TILE_PX, Grid

_TILE = Grid(TILE_PX, TILE_PX)
_SURE_GAIN = 50
_RULED_POINTS, _RULED_PX = 36, 1.0  # a stretch that strays less from a straight line is a joint or a board's mark
_RULED_COPIES = 6  # real marks are few, so their tiles are used more often


class Line(NamedTuple):
    xy: Array
    width_px: float


class LinedPicture(NamedTuple):
    gray: Gray
    lines: list[Line]
    whole: bool
    """Whether `lines` is all that there is. In a real cracked tile, the faint parts are missing."""
    boards: Array | None = None
    """The factor by which drawn formwork changed the light."""


class TileStock(NamedTuple):
    sound: list[Gray]
    cracked: list[LinedPicture]


def read_stock(rng: Generator, folder: Path, held_out: bool, per_photo: int = 50) -> TileStock:
    """Cut tiles from a folder with `labels.csv`: from every fourth photo if `held_out`, else from the others."""
    boxes = read_label_file(folder / "labels.csv", warnings.warn)
    stock = TileStock([], [])
    for index, name in enumerate(sorted(boxes)):
        if (index % 4 == 0) == held_out:
            gray = np.asarray(cv2.imread(str(folder / name), cv2.IMREAD_GRAYSCALE))
            corners = ([box[:2] for box, truth in boxes[name] if truth == label] for label in (False, True))
            sound, cracked = (
                [gray[y:, x:][:TILE_PX, :TILE_PX].copy() for x, y in rng.permutation(each)[:per_photo]]
                for each in corners
            )
            for tile in sound:
                if np.quantile(tile[::8, ::8], 0.25) > 30:  # not the void beside a slab
                    stock.sound.extend([tile] * (_RULED_COPIES if any(map(_is_ruled, _plain_lines(tile))) else 1))
            for tile in cracked:
                if (lines := _plain_lines(tile)) and not any(map(_is_ruled, lines)):
                    stock.cracked.append(LinedPicture(tile, lines, False))
    return stock


def _plain_lines(tile: Gray) -> list[Line]:
    """What the tracer finds without a segmenter, if it is sure of it."""
    valleys = find_valleys(Mosaic(_TILE, {0: tile}), [0])
    paths = [path for path in find_paths(valleys) if path.gain >= _SURE_GAIN / 2]
    lines = [Line(valleys.xy[path.points], 2 * float(np.median(valleys.scale_px[path.points]))) for path in paths]
    return lines if any(path.gain >= _SURE_GAIN for path in paths) else []


def _is_ruled(line: Line) -> bool:
    stretches = (line.xy[start : start + _RULED_POINTS] for start in range(0, len(line.xy) - _RULED_POINTS, 6))
    return any(np.linalg.eigvalsh(np.cov(each.T))[0] < _RULED_PX**2 for each in stretches)


def make_lined(rng: Generator, stock: TileStock, side_px: int = TILE_PX) -> LinedPicture:
    """Make a picture with known lines. Real cracks are faded, so that the segmenter sees more than its teacher."""
    surface = _reframed(rng, LinedPicture(stock.sound[rng.integers(len(stock.sound))], [], True), side_px)[0]
    picture = 150 * ((surface + 8) / (surface.mean() + 8)) ** rng.uniform(0.5, 1.1)
    lines: list[Line] = []
    if real := rng.random() < 0.35:
        cracked, lines = _reframed(rng, stock.cracked[rng.integers(len(stock.cracked))], side_px)
        picture = 150 * (picture / 150) ** rng.uniform(0, 0.9)
        picture *= ((cracked + 8) / (cracked.mean() + 8)) ** rng.uniform(0.45, 1.1)
    roughness = float(cv2.meanStdDev(picture - cv2.blur(picture, (9, 9)))[1][0, 0]) / 150
    boards = np.ones_like(picture)
    if rng.random() < 0.6:
        (lookalikes.formwork, _planks)[rng.integers(2)](rng, boards)
        boards = blurred(boards, rng.uniform(0.3, 1.2)).clip(0.1) ** rng.uniform(0.25, 1)
        picture *= boards
    if rng.random() < 0.35:
        (lookalikes.shadow, lookalikes.stain, lookalikes.pits)[rng.integers(3)](rng, picture)
    if not real:
        lines = [line for _ in range(rng.choice(3, p=[0.15, 0.6, 0.25])) for line in _drawn(rng, picture, roughness)]
    if rng.random() < 0.5:
        picture = blurred(picture, rng.uniform(0.5, 1.2))
    return LinedPicture(photograph(rng, picture), lines, not real, boards)


def as_evidence(tile: Gray) -> Gray:
    return decode_evidence(encode_evidence(tile, _TILE.boxes[0]))


def _reframed(rng: Generator, tile: LinedPicture, side_px: int) -> tuple[Array, list[Line]]:
    """Turned, zoomed, and continued by its mirror images."""
    zoom = log_uniform(rng, 0.7, 1.4)
    move = cv2.getRotationMatrix2D((TILE_PX / 2, TILE_PX / 2), rng.uniform(0, 360), zoom)
    move = move + np.array([0, 0, (side_px - TILE_PX) / 2])
    gray = cv2.warpAffine(tile.gray, move, (side_px,) * 2, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT_101)
    mirrors = ((1, 0), (-1, 0), (-1, 2 * TILE_PX - 2))
    lines = [
        Line((line.xy * [across, down] + [x, y]) @ move[:, :2].T + move[:, 2], zoom * line.width_px)
        for line in tile.lines
        for across, x in mirrors
        for down, y in mirrors
    ]
    return gray.astype(np.float32), lines


def _planks(rng: Generator, picture: Array) -> None:
    """Many parallel marks, ragged or dotted. Unlike a crack, each always comes back to its course."""
    along = np.exp(1j * rng.uniform(0, np.pi))
    way = np.arange(-0.75 * len(picture), 0.75 * len(picture), 3)
    for _ in range(rng.integers(2, 7)):
        ragged = sum(rng.uniform(0, 0.7) * waver(rng, len(way), period) for period in (1.5, 5, 20))
        places = (way + 1j * (rng.uniform(-0.5, 0.5) * len(picture) + ragged)) * along + len(picture) * (0.5 + 0.5j)
        widths = log_uniform(rng, 1, 6) * np.exp(rng.uniform(0.1, 0.5) * waver(rng, len(way), rng.uniform(1, 8)))
        opacity = 0.6 + sum(rng.uniform(0.1, 0.4) * waver(rng, len(way), period) for period in (2, 15))
        cover = stroke(picture.shape, np.column_stack([places.real, places.imag]), widths, opacity)
        picture *= 1 - rng.choice([1, 1, 1, -0.5]) * log_uniform(rng, 0.1, 0.65) * cover


def _drawn(rng: Generator, picture: Array, roughness: float) -> list[Line]:
    width_px = log_uniform(rng, 0.8, 4) if rng.random() < 0.8 else log_uniform(rng, 4, 32)
    faintest = float(np.clip((0.1 + 5 * roughness) / min(width_px, 2), 0.1 if width_px < 5 else 0.28, 0.8))
    depth = faintest * (0.9 / faintest) ** (rng.random() ** 2)
    centre, angle = rng.uniform(0.1, 0.9, 2) * len(picture), rng.uniform(0, np.pi)
    length_px = rng.uniform(0.4, 2) * len(picture) + 4 * width_px
    if rng.random() < 0.15:  # An even, dark line is measured however straight it is, as on a gauge card.
        path = path_through(rng, centre, angle, length_px, rng.choice([0, 0.1]), rng.choice([0, 0.3]))
        width_px = log_uniform(rng, 1.5, 16)
        picture *= 1 - rng.uniform(0.3, 0.9) * blurred(stroke(picture.shape, path, width_px), rng.uniform(0.4, 1.2))
    else:
        path = draw_crack(rng, picture, centre, angle, length_px, width_px, depth)
    steps = np.hypot(*np.diff(path, axis=0).T)
    stem, *branches = np.split(path, np.flatnonzero(steps > 1.01 * steps[0]) + 1)
    return [Line(stem, width_px), *(Line(each, min(0.6 * width_px, 8)) for each in branches)]
