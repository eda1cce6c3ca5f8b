"""A finding's sightings, by inspection and on a common plane."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.condition import in_mm, middle, stored_measures
from spanwatch_cloud.findings.growth import Change, Look, find_change
from spanwatch_cloud.findings.shapes import Shape, joint_length_px
from spanwatch_cloud.measuring.measures import Width
from spanwatch_cloud.measuring.trace import Trace
from spanwatch_cloud.store.tables import FrameDataRow, MatchRow, SightingRow, VerdictRow
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.signatures.evidence import decode_overview

_MOST_VISITS, _MOST_LOOKS, _MOST_PARTS = 20, 3, 40
_YEARS = 5  # a crack that has kept its size for so long has stopped
_WHOLE_FROM = 0.6
_FINE_ENOUGH = 1.5


def shape_of(sighting: SightingRow) -> Shape:
    return Shape(sighting.frame.grid, sighting.frame.skipped, sighting.tiles, Trace.unpack(sighting.trace))


def in_order(sighting: SightingRow) -> tuple[str, str]:
    """The same however the photos arrived."""
    return sighting.frame.inspection, sighting.id


def length_px(sighting: SightingRow) -> float:
    return float(sighting.measures.get("length_px", 0))


def width_mm(sighting: SightingRow) -> Width | None:
    measures = stored_measures(sighting.measures)
    return in_mm(measures.greatest, sighting.frame.mm_per_px, sighting.frame.scale_error) if measures else None


def widest(sightings: Iterable[SightingRow]) -> SightingRow | None:
    """Among those with a scale that is about as fine as the finest."""
    scaled = [(each.frame.mm_per_px or 0, middle(width), each) for each in sightings if (width := width_mm(each))]
    finest = min((scale for scale, _, _ in scaled), default=0)
    fine = [(width, each) for scale, width, each in scaled if scale <= _FINE_ENOUGH * finest]
    return max(fine, key=lambda pair: pair[0])[1] if fine else None


class History:
    def __init__(self, session: Session, finding_id: str) -> None:
        self._session, self._own = session, SightingRow.finding_id == finding_id
        self.sightings = sorted(session.scalars(select(SightingRow).where(self._own)), key=in_order)
        self.visits = {name: list(each) for name, each in groupby(self.sightings, lambda s: s.frame.inspection)}

    @cached_property
    def verdicts(self) -> list[VerdictRow]:
        query = select(VerdictRow).where(VerdictRow.sighting_id.in_(select(SightingRow.id).where(self._own)))
        return list(self._session.scalars(query.order_by(VerdictRow.id)))

    @cached_property
    def planes(self) -> dict[str, tuple[str, Array]]:
        """Each sighting's plane, and its transform to that. Sightings that only a person has merged have their own."""
        links: dict[str, list[tuple[str, Array]]] = defaultdict(list)
        query = select(MatchRow).where(MatchRow.one.in_(select(SightingRow.id).where(self._own)), MatchRow.sure)
        for match in self._session.scalars(query.order_by(MatchRow.one, MatchRow.other)) if self.sightings[1:] else ():
            links[match.other].append((match.one, transform := np.array(match.transform)))
            links[match.one].append((match.other, np.linalg.inv(transform)))
        planes: dict[str, tuple[str, Array]] = {}
        own = {sighting.id for sighting in self.sightings}
        for start in (sighting.id for sighting in self.sightings if sighting.id not in planes):
            planes[start], waiting = (start, np.eye(3)), [start]
            for here in waiting:
                for there, back in links[here]:
                    if there in own and there not in planes:
                        planes[there] = start, planes[here][1] @ back
                        waiting.append(there)
        return planes

    def current(self, after: str = "") -> list[SightingRow]:
        """Those that say how it is now: back to the last inspection that saw most of it, with a scale if any."""
        visits = [each for name, each in self.visits.items() if name > after] or list(self.visits.values())
        visits = [v for v in visits if any(width_mm(each) for each in v)] or visits
        lengths = [sum(length_px(each) * (each.frame.mm_per_px or 1) for each in visit) for visit in visits]
        longest = [max(length_px(each) * (each.frame.mm_per_px or 1) for each in visit) for visit in visits]
        start = max(index for index, length in enumerate(lengths) if length >= _WHOLE_FROM * max(longest))
        return [sighting for visit in visits[start:] for sighting in visit]

    def length_mm(self, sightings: list[SightingRow]) -> float | None:
        """What several photos show counts once."""
        by_plane = defaultdict(list)
        for each in sorted(sightings, key=lambda each: -length_px(each) * (each.frame.mm_per_px or 0)):
            if each.measures and each.frame.mm_per_px:
                by_plane[self.planes[each.id][0]].append(each)
        # Parts that a person has merged may be two views of one stretch, so they do not add up.
        return max((round(self._length_mm(parts[:_MOST_PARTS]), 1) for parts in by_plane.values()), default=None)

    def change(self, after: str = "") -> Change:
        """Since that inspection. Unverified sightings are left out."""
        sound = [s for s in self.sightings if s.verified and s.measures and s.frame.inspection > after]
        if len({each.frame.inspection for each in sound}) < 2:
            return Change()
        changes = []
        for plane in {self.planes[each.id][0] for each in sound if each.frame.inspection == sound[-1].frame.inspection}:
            on_it = (each for each in sound if self.planes[each.id][0] == plane)
            visits = _chosen([list(visit) for _, visit in groupby(on_it, lambda each: each.frame.inspection)])
            changes.append(find_change([list(map(self._look, visit)) for visit in visits]))
        return Change(*(any(getattr(each, way) for each in changes) for way in ("widening", "lengthening", "wider")))

    def _look(self, sighting: SightingRow) -> Look:
        def overview() -> Gray:
            return decode_overview(self._session.get_one(FrameDataRow, sighting.frame_id).overview)

        return Look(shape_of(sighting), self.planes[sighting.id][1], sighting.method, sighting.frame.model_id, overview)

    def _length_mm(self, parts: list[SightingRow]) -> float:
        joint_px = joint_length_px([(shape_of(p), self.planes[p.id][1]) for p in parts]) if parts[1:] else 0
        return (joint_px or length_px(parts[0])) * (parts[0].frame.mm_per_px or 0)


def _chosen(visits: list[list[SightingRow]]) -> list[list[SightingRow]]:
    """The first two, the last two and some between, each with its longest sightings."""
    recent = sum((visits[-1][0].frame.taken_at - visit[0].frame.taken_at).days < 365 * _YEARS for visit in visits)
    visits = visits[-max(recent + 1, 3) :]
    spread = np.linspace(0, len(visits) - 1, _MOST_VISITS).round().astype(int).tolist()
    indices = sorted({*spread, min(1, len(visits) - 1), max(0, len(visits) - 2)})
    return [sorted(visits[index], key=length_px, reverse=True)[:_MOST_LOOKS] for index in indices]
