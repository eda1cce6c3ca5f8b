"""Flights cut from a picture of a face: overlapping views by a pinhole camera, each with its own light and blur."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.vision.registration import corners_of, transform_points
from spanwatch_shared.pictures.video import as_jpeg
from tests.support.cracks import draw_known_crack, meander
from tests.support.spoil import noisy
from tests.support.visits import day


class View(NamedTuple):
    to_face: np.ndarray
    size: tuple[int, int]


def view_at(rng, centre, size, tilt_deg=20, turn_deg=4, zoom=0.05):
    """At a zoom of 1, a pixel at its centre is one of the face, across its tilt."""
    focal, axis = 1.1 * max(size), rng.uniform(0, 2 * np.pi)
    tilt = Rotation.from_rotvec(np.radians(rng.uniform(0, tilt_deg)) * np.array([np.cos(axis), np.sin(axis), 0]))
    turn = (tilt * Rotation.from_euler("z", rng.uniform(-turn_deg, turn_deg), degrees=True)).as_matrix()
    eye = np.r_[centre, 0] - turn[:, 2] * focal * rng.uniform(1 - zoom, 1 + zoom)
    rays = turn @ [[1, 0, (1 - size[0]) / 2], [0, 1, (1 - size[1]) / 2], [0, 0, focal]]
    to_face = np.array([[-eye[2], 0, eye[0]], [0, -eye[2], eye[1]], [0, 0, 1]]) @ rays
    return View(to_face / to_face[2, 2], size)


def plan_flight(rng, extent, size, overlap=(0.3, 0.6), margin=0.62, **view):
    """To and fro in rows. A `margin` of 0.62 frames keeps most views on the face, and one of 0.4 covers all of it."""

    def stops(axis):
        first, last = margin * size[axis], extent[axis] - margin * size[axis]
        steps = [0.0]
        while sum(steps) < last - first:
            steps.append(size[axis] * (1 - rng.uniform(*overlap)))
        return first + np.cumsum(steps) * (last - first) / sum(steps) if steps[1:] else [extent[axis] / 2]

    rows = [[(x, y) for x in stops(0)][:: (-1) ** row] for row, y in enumerate(stops(1))]
    return [view_at(rng, centre, size, **view) for row in rows for centre in row]


def photograph(rng, face, view, visit=0, most_blur_px=0.9):
    """A JPEG. What lies beyond the face is white, as the sky would be."""
    corners = transform_points(corners_of(view.size), view.to_face)
    left, top = (corners.min(axis=0) - 4).clip(0).astype(int)
    right, bottom = corners.max(axis=0).astype(int) + 4
    to_part, flags = [[1, 0, -left], [0, 1, -top], [0, 0, 1]] @ view.to_face, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    seen = cv2.warpPerspective(face[top:bottom, left:right], to_part, view.size, flags=flags, borderValue=255)
    seen = cv2.GaussianBlur(seen, (0, 0), rng.uniform(0.2, most_blur_px))
    tones = np.float32(255 * (np.arange(256) / 255) ** rng.uniform(0.85, 1.2) * rng.uniform(0.7, 1.05))
    light = cv2.resize(np.float32(rng.uniform(0.85, 1.1, (2, 3))), view.size)
    gray = cv2.convertScaleAbs(noisy(cv2.LUT(seen, tones) * light, rng.uniform(1, 3), rng.integers(2**32)))
    return as_jpeg(gray, day(visit), None)


def joined_face(pictures, blend_px=200):
    """Pictures of one height, side by side, each fading into the next and brought to the same brightness."""
    width = sum(each.shape[1] - blend_px for each in pictures) + blend_px
    face, left, ramp = np.empty((len(pictures[0]), width), np.uint8), 0, np.linspace(0, 1, blend_px, dtype=np.float32)
    for picture in pictures:
        picture = cv2.convertScaleAbs(picture, alpha=150 / picture[::8, ::8].mean())
        if left:
            picture[:, :blend_px] = face[:, left : left + blend_px] * (1 - ramp) + picture[:, :blend_px] * ramp
        face[:, left : left + picture.shape[1]] = picture
        left += picture.shape[1] - blend_px
    return face


def with_formwork(face, pitch_px=300):
    """The same joints and tie holes in every panel."""
    face = face.copy()
    for start in range(pitch_px // 2, max(face.shape), pitch_px):
        face[start : start + 5] //= 2
        face[:, start : start + 5] //= 2
    for y in range(0, face.shape[0], pitch_px):
        for x in range(0, face.shape[1], pitch_px):
            for dx, dy, radius in ((0.25, 0.3, 12), (0.8, 0.2, 8), (0.1, 0.85, 15), (0.7, 0.72, 10), (0.35, 0.1, 6)):
                cv2.circle(face, (x + int(dx * pitch_px), y + int(dy * pitch_px)), radius, 35, -1, cv2.LINE_AA)
    return face


SIZE, CRACK_PX = (768, 512), 1400
CRACK = meander(np.random.default_rng(3), (1050, 310), 0, CRACK_PX, wander=0.3)


def face(cracks=((CRACK, 5),)):
    """A small wall. Each crack is a path and its width."""
    gray = draw_concrete(4, 2300, 640, 0)
    for path, width_px in cracks:
        gray = draw_known_crack(gray, path, width_px)
    return gray


def flight(visit=0, cracks=((CRACK, 5),), spoil=None):
    """Photos in a row along that wall."""
    rng, wall = np.random.default_rng(visit), face(cracks)
    views = [view_at(rng, (x, 320), SIZE, 10, 2, 0.02) for x in np.linspace(480, 1810, 4 + visit % 2)]
    return [photograph(rng, spoil(wall) if spoil else wall, view, visit, 0.6) for view in views]
