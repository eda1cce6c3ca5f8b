"""Match a frame's sightings with those of other frames, and note the defects that a later frame does not show."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Any, TypeVar, cast

import numpy as np
from scipy.spatial import KDTree
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.shapes import Shape, inspected, likeness
from spanwatch_cloud.findings.history import fingerprint, shape_of
from spanwatch_cloud.findings.nearby import Nearby, same_view, slid
from spanwatch_cloud.store.database import insert
from spanwatch_cloud.store.tables import BridgeRow, FrameRow, MatchRow, SightingRow
from spanwatch_cloud.vision.defects import SPALL
from spanwatch_cloud.vision.registration import DOUBTFUL_FROM, SURE_FROM, Registration, transform_points, zoom_at

_LINKS = 2  # to each finding, so that its crack's other photos need not be tried
_TRIES = 5
_MOST_MISSES = 30
_COVERED = 0.8
_COARSEST = 0.7
_MATCH_COLUMNS = [column.name for column in MatchRow.__table__.columns]

Result = TypeVar("Result")
HAS_SIGHTINGS = exists().where(SightingRow.frame_id == FrameRow.id)


def sightings_in(session: Session, frame_id: int) -> Sequence[SightingRow]:
    return session.scalars(select(SightingRow).where(SightingRow.frame_id == frame_id).order_by(SightingRow.id)).all()


def cracks_in(session: Session, frame_id: int) -> list[SightingRow]:
    return [each for each in sightings_in(session, frame_id) if not each.area]


def areas_in(session: Session, frame_id: int) -> list[SightingRow]:
    return [each for each in sightings_in(session, frame_id) if each.area]


@dataclass
class Links:
    """What matching has found, and is yet to be stored."""

    matches: list[MatchRow] = field(default_factory=list)
    misses: dict[str, int | None] = field(default_factory=dict)
    """By sighting, the latest frame that inspected its place afterwards and found no crack."""
    touched: set[str] = field(default_factory=set)
    """The sightings whose findings may change."""

    def missed_in(self, sighting: SightingRow) -> int | None:
        return self.misses.get(sighting.id, sighting.missed_in)

    def store(self, session: Session) -> None:
        session.flush()
        if rows := [{name: getattr(each, name) for name in _MATCH_COLUMNS} for each in self.matches]:
            session.connection().execute(insert(session, MatchRow).on_conflict_do_nothing(), rows)
        for sighting in (
            session.scalars(select(SightingRow).where(SightingRow.id.in_(self.misses))) if self.misses else ()
        ):
            sighting.missed_in = self.misses[sighting.id]


class Matcher:
    """It only reads, and remembers what it has worked out for each pair of frames and of sightings."""

    def __init__(self) -> None:
        self.nearby, self._known = Nearby(), dict[tuple[object, ...], Any]()

    def match(
        self, session: Session, frame: FrameRow, own: Sequence[SightingRow], links: Links, without: int = 0
    ) -> None:
        """Add the links of a frame with these sightings to the other frames of its bridge, apart from `without`."""
        if frame.withdrawn or frame.unusable:
            return
        own = sorted(own, key=lambda each: each.id)
        links.touched.update(each.id for each in own)
        if own or session.get_one(BridgeRow, frame.bridge).numbered:
            earlier = () if own else (FrameRow.inspection < frame.inspection,)
            candidates = self.nearby.candidates(session, frame, HAS_SIGHTINGS, FrameRow.id != without, *earlier)
            self._match_sightings(session, frame, own, candidates, links)
        if own:  # it may have arrived after later ones
            later = self.nearby.candidates(
                session, frame, FrameRow.inspection > frame.inspection, FrameRow.id != without
            )
            for other in sorted((session.get_one(FrameRow, i) for i in later), key=_lateness)[::-1][:_MOST_MISSES]:
                if waiting := [each for each in own if links.missed_in(each) is None]:
                    sure = [fit for fit, sure in self._registered(session, frame, other, own, []) if sure]
                    for sighting in waiting:
                        self._note_if_missed(session, sighting, other, sightings_in(session, other.id), sure, links)

    def _match_sightings(
        self, session: Session, frame: FrameRow, own: Sequence[SightingRow], candidates: list[int], links: Links
    ) -> None:
        findings_in: dict[int, set[str]] = defaultdict(set)
        members = select(
            SightingRow.frame_id, func.coalesce(SightingRow.finding_id, SightingRow.id), SightingRow.defect
        )
        defects = {}
        for frame_id, finding_id, defect in session.execute(members.where(SightingRow.frame_id.in_(candidates))):
            findings_in[frame_id].add(finding_id)
            defects[finding_id] = defect
        misfits, tries, linked = 0, Counter[str](), Counter[tuple[str, str]]()

        def settled(finding: str) -> bool:
            alike = [each for each in own if each.defect == defects[finding]]
            return tries[finding] >= _TRIES or (bool(alike) and all(linked[finding, s.id] >= _LINKS for s in alike))

        for other_id in candidates:
            if all(map(settled, findings_in[other_id])) or (misfits >= _MOST_MISSES and not frame.fixed):
                continue
            other, theirs = session.get_one(FrameRow, other_id), sightings_in(session, other_id)
            if not (fits := self._registered(session, frame, other, own, theirs)):
                misfits += 1
                continue
            tries.update(findings_in[other_id])
            for sighting, one in product(theirs, own):
                work = partial(_match, one.id, self._shape(one), sighting.id, self._shape(sighting), fits)
                if match := self._once(work, "match", one, sighting):
                    links.matches.append(match)
                    links.touched.add(sighting.id)
                    linked[sighting.finding_id or sighting.id, one.id] += match.sure
            for sighting in theirs:
                self._note_if_missed(session, sighting, frame, own, [fit.inverse for fit, sure in fits if sure], links)

    def _registered(
        self,
        session: Session,
        one: FrameRow,
        other: FrameRow,
        own: Sequence[SightingRow],
        theirs: Sequence[SightingRow],
    ) -> list[tuple[Registration, bool]]:
        def work() -> list[tuple[Registration, bool]]:
            fits = self.nearby.register(session, one, other)
            return _with_sureness(
                one, other, fits, *(list(map(self._shape, each if fits else ())) for each in (own, theirs))
            )

        return self._once(work, ("register", one.id, other.id), *own, *theirs)

    def _note_if_missed(
        self,
        session: Session,
        sighting: SightingRow,
        later: FrameRow,
        there: Sequence[SightingRow],
        fits: list[Registration],
        links: Links,
    ) -> None:
        before = session.get_one(FrameRow, links.missed_in(sighting) or sighting.frame_id)
        is_later = later.inspection > sighting.frame.inspection and _lateness(later) > _lateness(before)
        was_sought = sighting.defect in later.assessed.split() if sighting.area else not later.unverified
        if fits and is_later and was_sought:
            taken = [tile for each in there if each.defect in (sighting.defect, SPALL) for tile in each.tiles]
            work = partial(_is_missed, self._shape(sighting), later, taken, fits)
            if self._once(work, ("miss", later.id), sighting, *there):
                links.misses[sighting.id] = later.id
                links.touched.add(sighting.id)

    def _shape(self, sighting: SightingRow) -> Shape:
        return self._once(partial(shape_of, sighting), "shape", sighting)

    def _once(self, work: Callable[[], Result], what: object, *sightings: SightingRow) -> Result:
        if (key := (what, *map(fingerprint, sightings))) not in self._known:
            self._known[key] = work()
        return cast(Result, self._known[key])


def _lateness(frame: FrameRow) -> tuple[str, bytes]:
    return frame.inspection, frame.sha256


def _with_sureness(
    one: FrameRow, other: FrameRow, fits: list[Registration], own: list[Shape], theirs: list[Shape]
) -> list[tuple[Registration, bool]]:
    """A registration is sure only if the surface away from the cracks agrees too: one joint looks like another.

    A few points, all along a crack, agree by chance.
    """
    judged = []
    for fit in fits:
        away = np.ones(len(fit.agreeing), bool)
        for shapes, points in ((own, fit.agreeing), (theirs, fit.inverse.agreeing)):
            if lines := [shape.points[:, :2] for shape in shapes if len(shape.points)]:
                away &= KDTree(np.vstack(lines)).query(points[:, :2])[0] > points[:, 2]
        if len(away) >= SURE_FROM or away.sum() >= DOUBTFUL_FROM / 2:
            judged.append((fit, len(away) >= SURE_FROM and bool(away.sum() >= max(SURE_FROM / 2, len(away) / 8))))
    if one.fixed and other.fixed and same_view(one, other) and not any(sure for _, sure in judged):
        judged = [(fit, True) for fit in fits] or [(fit, True) for fit in [slid(one, other)] if fit]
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


def _is_missed(shape: Shape, later: FrameRow, cracked: list[int], fits: list[Registration]) -> bool:
    """Only where the later frame inspected its place, about as closely, and the surface right there was recognised."""
    reach_px = max(shape.grid.width, shape.grid.height) / 4
    for fit in fits:
        there = transform_points(shape.place, fit.transform)
        clear = inspected(later.grid, later.skipped, there) & ~np.isin(later.grid.tiles_at(there), cracked)
        if (
            clear.mean() >= _COVERED
            and np.median(zoom_at(shape.place, fit.transform)) >= _COARSEST
            and len(fit.agreeing)
            and (KDTree(shape.place).query(fit.agreeing[:, :2])[0] < reach_px).sum() >= 3
        ):
            return True
    return False
