"""Find the frames of a bridge that may show the same concrete as one, and register it to them."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from sqlalchemy import ColumnElement, Select, select, true
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.tables import IS_ANALYSED, FrameDataRow, FrameRow, KeypointsRow
from spanwatch_cloud.vision.registration import Keypoints, Registration, Voter, find_keypoints, register
from spanwatch_shared.pictures.motion import relief, slide, thumbnail
from spanwatch_shared.signatures.evidence import decode_overview

_NEAR_DEGREES = 80 / 111_200  # a long lens's distance on either side, and a poor fix under a deck
_VOTES_FROM = 2
_SAME_VIEW = 6
_AT_ONCE, _SAVED_AT_ONCE, _MOST = 500, 50, 5000
_MOST_SLIDE = 0.15


class Nearby:
    """Finds and registers frames, and remembers what it has worked out. It writes only in `save_keypoints`."""

    def __init__(self) -> None:
        self.keypoints: dict[int, Keypoints] = {}
        self.unsaved: list[int] = []
        """The frames whose keypoints were first made here, from their overviews."""
        self._votes: dict[tuple[int, int], int] = {}

    def candidates(self, session: Session, frame: FrameRow, *conditions: ColumnElement[bool]) -> list[int]:
        """List the frames that may overlap one, likeliest first. A position only narrows the search."""
        others = select(FrameRow.id).where(FrameRow.bridge == frame.bridge, FrameRow.id != frame.id, *conditions)
        others = others.where(IS_ANALYSED, ~FrameRow.withdrawn, FrameRow.unusable.is_(None), _near(frame))
        if not (ids := session.scalars(others.order_by(FrameRow.sha256)).all()):
            return []
        voter = Voter(self._keypoints_of(session, [frame.id])[0])
        waiting = (each for each in ids if (frame.id, each) not in self._votes)
        while some := list(islice(waiting, _AT_ONCE)):
            votes = voter.votes(self._keypoints_of(session, some)).tolist()
            self._votes.update(zip(((frame.id, each) for each in some), votes, strict=True))
        likely = [each for each in ids if self._votes[frame.id, each] >= _VOTES_FROM]
        likely.sort(key=lambda each: -self._votes[frame.id, each])
        return list(dict.fromkeys([*likely[:_MOST], *_neighbours_in_view(session, frame, others)]))

    def register(self, session: Session, one: FrameRow, other: FrameRow) -> list[Registration]:
        """Register the one frame to the other, in the same way whichever is stored first."""
        if one.sha256 > other.sha256:
            return [each.inverse for each in self.register(session, other, one)]
        return list(register(*self._keypoints_of(session, [one.id, other.id])))

    def save_keypoints(self, session: Session) -> None:
        """Store some of those that are `unsaved`, unless retention or a removal has taken their frames."""
        some, self.unsaved = self.unsaved[:_SAVED_AT_ONCE], self.unsaved[_SAVED_AT_ONCE:]
        for frame_id in session.scalars(select(FrameDataRow.frame_id).where(FrameDataRow.frame_id.in_(some))).all():
            values = {"frame_id": frame_id, "points": self.keypoints.pop(frame_id).pack()}
            session.execute(insert(session, KeypointsRow).values(values).on_conflict_do_nothing())

    def _keypoints_of(self, session: Session, frame_ids: list[int]) -> list[Keypoints]:
        query = select(KeypointsRow.frame_id, KeypointsRow.points).where(KeypointsRow.frame_id.in_(frame_ids))
        found = {row.frame_id: Keypoints.unpack(row.points) for row in session.execute(query)}
        for frame in (session.get_one(FrameRow, each) for each in frame_ids if each not in found):
            if frame.id not in self.keypoints and frame.data:
                self.unsaved.append(frame.id)
                overview = decode_overview(frame.data.overview)
                self.keypoints[frame.id] = find_keypoints(overview, (frame.width, frame.height))
        return [self.keypoints.get(each) or found.get(each) or Keypoints.unpack(b"") for each in frame_ids]


def same_view(one: FrameRow, other: FrameRow) -> bool:
    return (
        one.view is not None and not one.moved and not other.moved and (one.view, one.grid) == (other.view, other.grid)
    )


def slid(one: FrameRow, other: FrameRow) -> Registration | None:
    """Register a fixed view by its overviews, where rain or light has changed it too much for keypoints."""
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
