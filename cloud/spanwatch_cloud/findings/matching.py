"""Match a frame's sightings with those of other frames, and note the cracks that a later frame does not show."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.spatial import KDTree
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.shapes import Shape, inspected, likeness
from spanwatch_cloud.findings import nearby
from spanwatch_cloud.findings.history import shape_of
from spanwatch_cloud.store.tables import FrameRow, MatchRow, SightingRow
from spanwatch_cloud.vision.registration import DOUBTFUL_FROM, SURE_FROM, Registration, transform_points, zoom_at
from spanwatch_cloud.vision.tracing import tiles_at

_LINKS = 2  # to each finding, so that its crack's other photos need not be tried
_TRIES = 5
_MOST_MISSES = 30
_COVERED = 0.8
_COARSEST = 0.7

HAS_SIGHTINGS = exists().where(SightingRow.frame_id == FrameRow.id)


def sightings_in(session: Session, frame_id: int) -> Sequence[SightingRow]:
    return session.scalars(select(SightingRow).where(SightingRow.frame_id == frame_id).order_by(SightingRow.id)).all()


def match_frame(session: Session, frame: FrameRow) -> set[str]:
    """Returns the sightings of other frames that it has a bearing on."""
    own = {each.id: shape_of(each) for each in sightings_in(session, frame.id)}
    earlier = () if own else (FrameRow.inspection < frame.inspection,)
    if not (candidates := nearby.candidates(session, frame, HAS_SIGHTINGS, *earlier)):
        return set()
    findings_in: dict[int, set[str]] = {}
    members = select(SightingRow.frame_id, func.coalesce(SightingRow.finding_id, SightingRow.id))
    for frame_id, finding_id in session.execute(members.where(SightingRow.frame_id.in_(candidates))):
        findings_in.setdefault(frame_id, set()).add(finding_id)
    touched, misses = set[str](), 0
    tries, links = Counter[str](), Counter[tuple[str, str]]()

    def settled(finding: str) -> bool:
        return tries[finding] >= _TRIES or (bool(own) and all(links[finding, each] >= _LINKS for each in own))

    for other_id in candidates:
        if all(map(settled, findings_in[other_id])) or (misses >= _MOST_MISSES and not frame.fixed):
            continue
        other = session.get_one(FrameRow, other_id)
        theirs = {each: shape_of(each) for each in sightings_in(session, other_id)}
        fits = _judged_fits(session, frame, other, own.values(), theirs.values())
        misses += not fits
        tries.update(findings_in[other_id] if fits else ())
        for sighting, shape in theirs.items():
            for own_id, own_shape in own.items():
                if match := _match(own_id, own_shape, sighting.id, shape, fits):
                    session.merge(match)
                    links[sighting.finding_id or sighting.id, own_id] += match.sure
                    touched.add(sighting.id)
            if _note_if_missed(session, sighting, shape, frame, [fit.inverse for fit, sure in fits if sure]):
                touched.add(sighting.id)
    return touched


def look_ahead(session: Session, frame: FrameRow) -> None:
    """For a frame that arrives after later ones."""
    shapes = {each: shape_of(each) for each in sightings_in(session, frame.id)}
    later = nearby.candidates(session, frame, FrameRow.inspection > frame.inspection) if shapes else []
    frames = sorted((session.get_one(FrameRow, each) for each in later), key=_lateness, reverse=True)
    for other in frames[:_MOST_MISSES]:
        if waiting := [sighting for sighting in shapes if sighting.missed_in is None]:
            fits = [fit for fit, sure in _judged_fits(session, frame, other, shapes.values(), []) if sure]
            for sighting in waiting:
                _note_if_missed(session, sighting, shapes[sighting], other, fits)


def _lateness(frame: FrameRow) -> tuple[str, bytes]:
    return frame.inspection, frame.sha256


def _judged_fits(
    session: Session, one: FrameRow, other: FrameRow, own: Iterable[Shape], theirs: Iterable[Shape]
) -> list[tuple[Registration, bool]]:
    """A fit is sure only if the surface away from the cracks agrees too: one straight joint looks like another.

    A few points, all along a crack, agree by chance.
    """
    judged, fits = [], nearby.fits(session, one, other)
    for fit in fits:
        away = np.ones(len(fit.agreeing), bool)
        for shapes, points in ((own, fit.agreeing), (theirs, fit.inverse.agreeing)):
            if lines := [shape.points[:, :2] for shape in shapes if len(shape.points)]:
                away &= KDTree(np.vstack(lines)).query(points[:, :2])[0] > points[:, 2]
        if len(away) >= SURE_FROM or away.sum() >= DOUBTFUL_FROM / 2:
            judged.append((fit, len(away) >= SURE_FROM and bool(away.sum() >= max(SURE_FROM / 2, len(away) / 8))))
    if one.fixed and other.fixed and nearby.same_view(one, other) and not any(sure for _, sure in judged):
        judged = [(fit, True) for fit in fits] or [(fit, True) for fit in [nearby.slid(one, other)] if fit]
    return judged


def _match(
    one: str, shape: Shape, other: str, other_shape: Shape, fits: list[tuple[Registration, bool]]
) -> MatchRow | None:
    if one > other:
        return _match(other, other_shape, one, shape, [(fit.inverse, sure) for fit, sure in fits])
    found = [
        MatchRow(one=one, other=other, sure=alike[0] and sure, common_px=alike[1], transform=fit.transform.tolist())
        for fit, sure in fits
        if (alike := likeness(shape, other_shape, fit.transform)) and (sure or alike[0])
    ]
    return max(found, key=lambda match: (match.sure, match.common_px), default=None)


def _note_if_missed(
    session: Session, sighting: SightingRow, shape: Shape, later: FrameRow, fits: list[Registration]
) -> bool:
    """Only where the later frame inspected its place, about as closely, and the surface right there was recognised."""
    before = session.get_one(FrameRow, sighting.missed_in or sighting.frame_id)
    if later.inspection <= sighting.frame.inspection or _lateness(later) <= _lateness(before) or later.unverified:
        return False
    cracked = [tile for each in sightings_in(session, later.id) for tile in each.tiles]
    for fit in fits:
        there = transform_points(shape.place, fit.transform)
        reach_px = max(sighting.frame.width, sighting.frame.height) / 4
        if (
            (inspected(later.grid, later.skipped, there) & ~np.isin(tiles_at(later.grid, there), cracked)).mean()
            >= _COVERED
            and np.median(zoom_at(shape.place, fit.transform)) >= _COARSEST
            and len(fit.agreeing)
            and (KDTree(shape.place).query(fit.agreeing[:, :2])[0] < reach_px).sum() >= 3
        ):
            sighting.missed_in = later.id
            return True
    return False
