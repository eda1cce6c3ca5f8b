"""Find the frames of a bridge that may show the same concrete as one, and fit it to them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from sqlalchemy import ColumnElement, Select, select, true
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.tables import FrameDataRow, FrameRow, KeypointsRow
from spanwatch_cloud.vision.registration import Keypoints, Registration, Voter, find_keypoints, register
from spanwatch_shared.pictures.motion import relief, slide, thumbnail
from spanwatch_shared.signatures.evidence import decode_overview

_NEAR_DEGREES = 80 / 111_200  # a long lens's distance on either side, and a poor fix under a deck
_VOTES_FROM = 2
_SAME_VIEW = 6
_AT_ONCE, _MOST = 500, 5000
_MOST_SLIDE = 0.15


def keypoints_of(session: Session, frame_id: int) -> Keypoints:
    """Made from the overview, if the frame has none yet."""
    if row := session.get(KeypointsRow, frame_id):
        return Keypoints.unpack(row.points)
    frame, data = session.get_one(FrameRow, frame_id), session.get(FrameDataRow, frame_id)
    surface = (
        find_keypoints(decode_overview(data.overview), (frame.width, frame.height)) if data else Keypoints.unpack(b"")
    )
    session.execute(
        insert(session, KeypointsRow).values(frame_id=frame_id, points=surface.pack()).on_conflict_do_nothing()
    )
    return surface


def candidates(session: Session, frame: FrameRow, *conditions: ColumnElement[bool]) -> list[int]:
    """Likeliest first. A position only narrows the search, and a photo with none is compared with all."""
    others = select(FrameRow.id).where(FrameRow.bridge == frame.bridge, FrameRow.id != frame.id, *conditions)
    others = others.where(FrameRow.derived, ~FrameRow.withdrawn, FrameRow.unusable.is_(None))
    others = others.where(_near(frame))
    if not (ids := session.scalars(others.order_by(FrameRow.sha256)).all()):
        return []
    voter, votes, waiting = Voter(keypoints_of(session, frame.id)), dict[int, int](), iter(ids)
    while some := list(islice(waiting, _AT_ONCE)):
        stored = select(KeypointsRow.frame_id, KeypointsRow.points).where(KeypointsRow.frame_id.in_(some))
        held = {row.frame_id: row.points for row in session.execute(stored)}
        surfaces = [Keypoints.unpack(held[each]) if each in held else keypoints_of(session, each) for each in some]
        votes.update(zip(some, voter.votes(surfaces).tolist(), strict=True))
    likely = sorted((each for each in ids if votes[each] >= _VOTES_FROM), key=lambda each: -votes[each])
    return list(dict.fromkeys([*likely[:_MOST], *_neighbours_in_view(session, frame, others)]))


def fits(session: Session, one: FrameRow, other: FrameRow) -> list[Registration]:
    """From the one to the other. They are the same whichever is stored first."""
    if one.sha256 > other.sha256:
        return [fit.inverse for fit in fits(session, other, one)]
    return list(register(keypoints_of(session, one.id), keypoints_of(session, other.id)))


def same_view(one: FrameRow, other: FrameRow) -> bool:
    return (
        one.view is not None and not one.moved and not other.moved and (one.view, one.grid) == (other.view, other.grid)
    )


def slid(one: FrameRow, other: FrameRow) -> Registration | None:
    """For a fixed view that rain or the light has changed too much for single points to be recognised."""
    if one.sha256 > other.sha256:
        return fit.inverse if (fit := slid(other, one)) else None
    if not one.data or not other.data:
        return None
    found = slide(*(relief(thumbnail(decode_overview(data.overview))) for data in (one.data, other.data)))
    shift = [found.across * one.width, found.down * one.height] if found.found and found.share < _MOST_SLIDE else [0, 0]
    return Registration(np.array([[1, 0, shift[0]], [0, 1, shift[1]], [0, 0, 1.0]]), np.empty((0, 3)))


def _near(frame: FrameRow) -> ColumnElement[bool]:
    if not (position := frame.position) or abs(position[1]) > 179.99:
        return true()
    east_degrees = _NEAR_DEGREES / max(0.05, float(np.cos(np.radians(round(position[0])))))
    return FrameRow.latitude.is_(None) | (
        FrameRow.latitude.between(position[0] - _NEAR_DEGREES, position[0] + _NEAR_DEGREES)
        & FrameRow.longitude.between(position[1] - east_degrees, position[1] + east_degrees)
    )


def _neighbours_in_view(session: Session, frame: FrameRow, others: Select[int]) -> Iterator[int]:
    if frame.fixed and frame.view:
        own = others.where(FrameRow.view == frame.view, FrameRow.fixed).limit(_SAME_VIEW // 2)
        yield from session.scalars(own.where(FrameRow.taken_at <= frame.taken_at).order_by(FrameRow.taken_at.desc()))
        yield from session.scalars(own.where(FrameRow.taken_at > frame.taken_at).order_by(FrameRow.taken_at))
