"""Give a surface its scale by two points, or square it too by the four corners of a rectangle."""

from collections.abc import Sequence
from itertools import combinations
from math import dist

import cv2
import numpy as np
import shapely
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.anchors import anchored
from spanwatch_cloud.findings.surfaces import arrange_stored, store_arrangement
from spanwatch_cloud.store.surfaces import read_poses
from spanwatch_cloud.store.tables import CalibrationRow, PlacementRow, SurfaceRow, now
from spanwatch_cloud.vision.adjustment import Poses
from spanwatch_shared.errors import SpanwatchError

_LEAST_APART_PX, _MOST_MM = 30, 1e6


def calibrate(
    session: Session,
    by: Person,
    surface_id: int,
    points: Sequence[Sequence[float]],
    width_mm: float | None,
    height_mm: float | None = None,
) -> None:
    """Record the distance between two points of a surface, or the sides of a rectangle. It wins over photos' scales."""
    surface, poses = lock_surface(session, by, surface_id)
    sizes = [width_mm, height_mm][: len(points) // 2]
    if len(points) not in (2, 4) or not np.isfinite(points).all():
        raise SpanwatchError("click two points, or the four corners of a rectangle")
    if not all(size and 0 < size <= _MOST_MM for size in sizes):
        raise SpanwatchError("give the width and the height, above 0" if sizes[1:] else "give the distance, above 0")
    if min(dist(*pair) for pair in combinations(points, 2)) < _LEAST_APART_PX:
        raise SpanwatchError("the points are too near to each other for a good scale")
    if sizes[1:] and len(cv2.convexHull(np.array(points, np.float32))) < 4:
        raise SpanwatchError("those are not the corners of a rectangle")
    footprints = shapely.polygons([each.footprint for each in poses.values()])
    if not all(shapely.intersects_xy(footprints, *point).any() for point in points):
        raise SpanwatchError("a point lies beside the photos")
    anchors = [anchored(poses, point) for point in points]
    row = CalibrationRow(frame_id=anchors[0][0], points=anchors, by=by.name, at=now())
    row.width_mm, row.height_mm = [*sizes, None][:2]
    _apply(session, surface, row)
    if surface.scale_source != "map":
        raise SpanwatchError("nothing was saved: those corners would fold the surface; choose a larger rectangle")
    record(session, by, f"set the scale of surface {surface.id} of {surface.bridge} by {len(points)} points")


def take_back(session: Session, by: Person, surface_id: int) -> None:
    """Let a surface take its scale from its photos again."""
    surface, poses = lock_surface(session, by, surface_id)
    _apply(session, surface, CalibrationRow(frame_id=min(poses), points=[], by=by.name, at=now()))
    record(session, by, f"took back the scale of surface {surface.id} of {surface.bridge}")


def lock_surface(session: Session, by: Person, surface_id: int) -> tuple[SurfaceRow, Poses]:
    by.require("reviewer")
    if surface := session.get(SurfaceRow, surface_id):
        derive.lock_bridge(session, surface.bridge)
    if not surface or not (poses := read_poses(session, PlacementRow.surface_id == surface_id)):
        raise SpanwatchError("that surface has changed meanwhile; reload the page")
    return surface, poses


def _apply(session: Session, surface: SurfaceRow, row: CalibrationRow) -> None:
    session.add(row)
    changed = store_arrangement(session, surface, arrange_stored(session, surface.id))
    bridge = derive.lock_bridge(session, surface.bridge)
    derive.refresh(session, bridge, changed)
