"""Recognise a piece of concrete by its pits, grains and stains, and find how one photo of it lies on another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.motion import relief
from spanwatch_shared.signatures.tiles import Box

_POINT = np.dtype([("xy", "<f4", 2), ("reach_px", "<f4"), ("bits", "u1", 16)])
_SHUFFLE = np.arange(128) * 37 % 128  # so that each key below draws on the whole patch
_KEYS, _KEY_BYTES = 5, 3
_OVERVIEW_POINTS, _TILE_POINTS = 500, 60
_VOTE_BITS, _MATCH_BITS = 18, 34
_MOST_ZOOM = 4
SURE_FROM, DOUBTFUL_FROM = 10, 6
"""Points that agree on one transform."""


@dataclass(frozen=True)
class Keypoints:
    points: Array

    @classmethod
    def unpack(cls, packed: bytes) -> "Keypoints":
        return cls(np.frombuffer(packed, _POINT))

    def pack(self) -> bytes:
        return self.points.tobytes()

    @cached_property
    def bits(self) -> Array:
        return np.ascontiguousarray(self.points["bits"])


@dataclass(frozen=True)
class Registration:
    transform: Array
    """(3, 3), from the one frame's pixels to the other's."""
    agreeing: Array
    """(points, 3): x and y in the one frame, and how far around it the point's bits have looked."""

    @property
    def inverse(self) -> "Registration":
        reach_px = self.agreeing[:, 2] * zoom_at(self.agreeing, self.transform)
        return Registration(
            np.linalg.inv(self.transform), np.column_stack([transform_points(self.agreeing, self.transform), reach_px])
        )


def find_keypoints(overview: Gray, size: tuple[int, int], tiles: Iterable[tuple[Box, Gray]] = ()) -> Keypoints:
    """Find a frame's keypoints. The overview places the whole frame; tiles add the fine texture around its cracks."""
    parts = [_points(overview, Box(0, 0, *size), _OVERVIEW_POINTS)]
    parts += [_points(pixels[: box.height, : box.width], box, _TILE_POINTS) for box, pixels in tiles]
    return Keypoints(np.concatenate(parts))


def transform_points(xy: Array, transform: Array) -> Array:
    projected = xy[:, :2] @ transform[:, :2].T + transform[:, 2]
    return np.asarray(projected[:, :2] / np.where(np.abs(projected[:, 2:]) < 1e-9, 1e-9, projected[:, 2:]))


def zoom_at(xy: Array, transform: Array) -> Array:
    """Give the transform's local scale at each point: how many pixels a pixel becomes."""
    return np.asarray(np.sqrt(np.abs(np.linalg.det(transform) / (xy[:, :2] @ transform[2, :2] + transform[2, 2]) ** 3)))


class Voter:
    """An index of one frame's keypoints, for a quick count of those that other frames share with it."""

    def __init__(self, keypoints: Keypoints) -> None:
        self._bits, keys = keypoints.bits, _keys(keypoints.bits).ravel()
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]
        self._present = np.zeros(1 << 20, bool)
        self._present[keys & 0xFFFFF] = True

    def votes(self, others: list[Keypoints]) -> Array:
        bits = np.concatenate([other.points["bits"] for other in others])
        keys = _keys(bits).ravel()
        hits = np.flatnonzero(self._present[keys & 0xFFFFF])
        first, last = (np.searchsorted(self._keys, keys[hits], side) for side in ("left", "right"))
        repeats = np.minimum(last - first, 4)
        within = np.arange(repeats.sum()) - np.repeat(repeats.cumsum() - repeats, repeats)
        theirs, ours = np.repeat(hits, repeats) // _KEYS, self._order[np.repeat(first, repeats) + within] // _KEYS
        near = np.bitwise_count(bits[theirs] ^ self._bits[ours]).sum(axis=1) <= _VOTE_BITS
        pairs = np.unique(theirs[near] * len(self._bits) + ours[near]) // max(1, len(self._bits))
        owners = np.searchsorted(np.cumsum([len(other.points) for other in others]), pairs, "right")
        return np.bincount(owners, minlength=len(others))


def register(one: Keypoints, other: Keypoints) -> Iterator[Registration]:
    """Register two frames: yield a transform for each plane that both show, at most two, the best first."""
    if min(len(one.points), len(other.points)) < DOUBTFUL_FROM:
        return
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(one.bits, other.bits, 2)
    best = [(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance <= min(_MATCH_BITS, 0.8 * b.distance)]
    ours, theirs = np.array(best, int).reshape(-1, 2).T
    here, there = np.column_stack([one.points["xy"], one.points["reach_px"]])[ours], other.points["xy"][theirs]
    for side in range(2):  # a spot that matches many, or has two orientations, counts once
        once = np.unique(np.rint((here, there)[side][:, :2] / 4), axis=0, return_index=True)[1]
        here, there = here[once], there[once]
    for _ in range(2):
        if len(here) < DOUBTFUL_FROM or not (found := _estimate_transform(here[:, :2].copy(), there)):
            return
        transform, agree = found
        yield Registration(transform, here[agree])
        here, there = here[~agree], there[~agree]


def _estimate_transform(here: Array, there: Array) -> tuple[Array, Array] | None:
    """A turn, zoom and shift needs few points. Perspective is allowed where many bear it out."""
    similar, agree = cv2.estimateAffinePartial2D(here, there, ransacReprojThreshold=6, maxIters=1000)
    if similar is None or agree.sum() < DOUBTFUL_FROM:
        return None
    transform = np.vstack([similar, [0, 0, 1]])
    if len(here) >= 3 * SURE_FROM:
        tilted, more = cv2.findHomography(here, there, cv2.RANSAC, 6, maxIters=300)
        if tilted is not None and more.sum() >= max(2 * SURE_FROM, 1.15 * agree.sum()):
            transform, agree = tilted, more
    agreeing = np.asarray(agree.ravel() > 0)
    zooms = zoom_at(here[agreeing], transform)
    return (transform, agreeing) if 1 / _MOST_ZOOM < zooms.min() <= zooms.max() < _MOST_ZOOM else None


def _points(gray: Gray, box: Box, most: int) -> Array:
    """SIFT at half size, on a relief of even contrast, so that smooth concrete has points too. A bit for each bin."""
    if min(gray.shape) < 32:
        return np.empty(0, _POINT)
    half = cv2.resize(gray, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    texture = relief(half, 0.3, 17)
    even = np.asarray(128 + 110 * np.tanh(texture / (6 * np.median(np.abs(texture)) + 0.02)), np.uint8)
    spots, histograms = cv2.SIFT.create(most, contrastThreshold=0.01).detectAndCompute(even, np.full_like(even, 255))
    points = np.empty(len(spots), _POINT)
    if spots:
        to_frame = np.array([box.width / half.shape[1], box.height / half.shape[0]])
        points["xy"] = (np.array([spot.pt for spot in spots]) + 0.25) * to_frame - 0.5 + box[:2]
        points["reach_px"] = [3 * spot.size * to_frame[0] for spot in spots]
        points["bits"] = np.packbits((histograms > np.median(histograms, axis=1, keepdims=True))[:, _SHUFFLE], axis=1)
    return points


def _keys(bits: Array) -> Array:
    """(points, 5): each is three bytes of a point's bits, tagged with which three."""
    parts = bits[:, : _KEYS * _KEY_BYTES].reshape(-1, _KEYS, _KEY_BYTES).astype(np.uint32)
    return np.asarray(
        parts[..., 0] | parts[..., 1] << 8 | parts[..., 2] << 16 | np.arange(_KEYS, dtype=np.uint32) << 24
    )
