"""A finding's sightings, by inspection and on a common plane, and what people said of them."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import astuple
from functools import cached_property
from itertools import groupby
from math import hypot
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import describe_area, in_mm, middle, stored_measures
from spanwatch_cloud.assessment.growth import Change, Look, find_change
from spanwatch_cloud.assessment.shapes import Shape, joint_length_px
from spanwatch_cloud.findings.record import Record, read_records
from spanwatch_cloud.findings.standing import repairs
from spanwatch_cloud.store.tables import FrameDataRow, MatchRow, SightingRow
from spanwatch_cloud.vision.areas.outlines import Area
from spanwatch_cloud.vision.measuring.measures import Width
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.registration import zoom_at
from spanwatch_shared.arrays import Array, Gray
from spanwatch_shared.pictures.scale import SOURCES
from spanwatch_shared.signatures.evidence import decode_overview

_MOST_VISITS, _MOST_LOOKS, _MOST_PARTS = 20, 3, 40
_YEARS = 5  # a crack that has kept its size for so long has stopped
_WHOLE_FROM = 0.6
_FINE_ENOUGH = 1.5
_MATCH_ERROR = 0.03  # what a match adds to the error of a scale that it carries
SCALE_SOURCES = SOURCES | {"match": "from a matched photo of the same defect"}

Geometry = dict[str, Any]


class SightingScale(NamedTuple):
    mm_per_px: float
    source: str
    error: float


def shape_of(sighting: SightingRow) -> Shape:
    frame, outline = sighting.frame, Area.unpack(sighting.area).outline if sighting.area else None
    return Shape(frame.grid, frame.skipped, sighting.tiles, Trace.unpack(sighting.trace), sighting.defect, outline)


def in_order(sighting: SightingRow) -> tuple[str, str]:
    """Give the key that sorts sightings by time, the same however the photos arrived."""
    return sighting.frame.inspection, sighting.id


def length_px(sighting: SightingRow) -> float:
    """Give a crack's length, or an area's diameter."""
    return float(sighting.area["diameter_px"] if sighting.area else sighting.measures.get("length_px", 0))


def own_scale(sighting: SightingRow) -> SightingScale | None:
    frame = sighting.frame
    return SightingScale(frame.mm_per_px, frame.scale_source or "", frame.scale_error or 0) if frame.mm_per_px else None


ScaleOf = Callable[[SightingRow], SightingScale | None]


def width_mm(sighting: SightingRow, scale_of: ScaleOf = own_scale) -> Width | None:
    measures, scale = stored_measures(sighting.measures), scale_of(sighting)
    return in_mm(measures.greatest, scale.mm_per_px, scale.error) if measures and scale else None


def widest(sightings: Iterable[SightingRow], scale_of: ScaleOf = own_scale) -> SightingRow | None:
    """Pick the widest of those with about the finest scale, unless a coarser one is surely wider still."""
    widths = {each: width for each in sightings if (width := width_mm(each, scale_of))}
    scales = {each: scale.mm_per_px for each in widths if (scale := scale_of(each))}
    finest = min(scales.values(), default=0)
    fine = {each for each in widths if scales[each] <= _FINE_ENOUGH * finest}
    high = max((widths[each].high for each in fine), default=0)
    trusted = (each for each in widths if each in fine or widths[each].low > high)
    return max(trusted, key=lambda each: middle(widths[each]), default=None)


def fingerprint(sighting: SightingRow) -> str:
    """Give a text that changes whenever a sighting's trace does, without reading the trace."""
    return f"{sighting.id} {sighting.method} {sighting.tiles} {sighting.measures}{sighting.area or ''}"


class History:
    """A finding's sightings and record. With `until`, as they stood at that inspection.

    `geometry` collects what laying its traces on each other gave, and what is `known` is not worked out again.
    """

    def __init__(
        self,
        session: Session,
        finding_id: str,
        sightings: Iterable[SightingRow],
        matches: Sequence[MatchRow],
        record: Record,
        until: str | None = None,
        known: Geometry | None = None,
    ) -> None:
        self.session, self.finding_id, self.matches = session, finding_id, matches
        self._all, self.record = sorted(sightings, key=in_order), record if until is None else record.until(until)
        self.sightings = [each for each in self._all if until is None or each.frame.inspection <= until]
        self.visits = {name: list(each) for name, each in groupby(self.sightings, lambda s: s.frame.inspection)}
        self.known, self.geometry = known or {}, Geometry()

    @cached_property
    def planes(self) -> dict[str, tuple[str, Array]]:
        """Each sighting's plane, and its transform to that. Sightings that only a person has merged have their own."""
        own, links = {sighting.id for sighting in self._all}, defaultdict(list)
        for match in sorted((m for m in self.matches if {m.one, m.other} <= own), key=lambda m: (m.one, m.other)):
            links[match.other].append((match.one, transform := np.array(match.transform)))
            links[match.one].append((match.other, np.linalg.inv(transform)))
        planes: dict[str, tuple[str, Array]] = {}
        for start in (sighting.id for sighting in self._all if sighting.id not in planes):
            planes[start], waiting = (start, np.eye(3)), [start]
            for here in waiting:
                for there, back in links[here]:
                    if there not in planes:
                        planes[there] = start, planes[here][1] @ back
                        waiting.append(there)
        return planes

    def scale_of(self, sighting: SightingRow) -> SightingScale | None:
        """Give its photo's scale, or else carry one to it from a photo that it is matched with."""
        if (scale := own_scale(sighting)) or not self._scaled or sighting.id not in self.planes:
            return scale
        if not (found := self._scaled.get(self.planes[sighting.id][0])):
            return None
        other, scale = found
        mm_per_px = scale.mm_per_px * self.zoom(sighting) / self.zoom(other)
        return SightingScale(float(f"{mm_per_px:.4g}"), "match", round(hypot(scale.error, _MATCH_ERROR), 3))

    def zoom(self, sighting: SightingRow) -> float:
        """How many pixels of its plane one of its own pixels is."""
        centre = np.array([[sighting.x + sighting.width / 2, sighting.y + sighting.height / 2]])
        return float(zoom_at(centre, self.planes[sighting.id][1])[0])

    def width_mm(self, sighting: SightingRow | None) -> Width | None:
        return width_mm(sighting, self.scale_of) if sighting else None

    def diameter_mm(self, sighting: SightingRow) -> float | None:
        return self.area_of(sighting)["diameter_mm"] or None

    def area_of(self, sighting: SightingRow) -> dict[str, Any]:
        """Give an area's size, under its JSON keys."""
        scale = self.scale_of(sighting) if sighting.area else None
        return describe_area(sighting.area, scale.mm_per_px if scale else None)

    def widest(self, sightings: Iterable[SightingRow]) -> SightingRow | None:
        return widest(sightings, self.scale_of)

    def best(self, sightings: Sequence[SightingRow]) -> SightingRow:
        """Pick the one that stands for them all. Of areas that is the largest, and a person's outline goes first."""
        if sightings[0].area:
            corrected = {each.frame.inspection for each in sightings if each.area and each.area["drawn"]}
            trusted = [s for s in sightings if s.frame.inspection not in corrected or (s.area and s.area["drawn"])]
            return max(trusted, key=lambda each: (self.diameter_mm(each) or 0, length_px(each) * self.zoom(each)))
        return self.widest(sightings) or max(sightings, key=lambda each: (each.verified, length_px(each), each.score))

    @cached_property
    def unrepaired(self) -> list[SightingRow]:
        """The sightings that no repair has followed. A repair covers the planes that the person had seen."""
        days: dict[str, str] = defaultdict(str)
        for repair in repairs(self.record.entries):
            seen = {self.planes[each][0] for each in self.record.seen_by([repair]) if each in self.planes}
            for plane in seen or {plane for plane, _ in self.planes.values()}:
                days[plane] = max(days[plane], repair.as_of or "")
        return [each for each in self.sightings if each.frame.inspection > days[self.planes[each.id][0]]]

    @cached_property
    def current(self) -> list[SightingRow]:
        """The sightings that say how it is now."""
        return self.latest(self.unrepaired or self.sightings)

    def latest(self, sightings: Iterable[SightingRow]) -> list[SightingRow]:
        """Keep, on each plane, those back to the last inspection that saw most of it. They must be in order."""
        by_plane = defaultdict(list)
        for each in sightings:
            by_plane[self.planes[each.id][0]].append(each)
        kept: list[SightingRow] = []
        for on_it in by_plane.values():
            visits = [list(visit) for _, visit in groupby(on_it, lambda each: each.frame.inspection)]
            visits = [visit for visit in visits if any(each.measures for each in visit)] or visits
            lengths = [[length_px(each) * self.zoom(each) for each in visit] for visit in visits]
            least = _WHOLE_FROM * max(map(max, lengths))
            start = max(index for index, visit in enumerate(lengths) if sum(visit) >= least)
            kept += [sighting for visit in visits[start:] for sighting in visit]
        return sorted(kept, key=in_order)

    def length_mm(self, sightings: list[SightingRow]) -> float | None:
        """Measure their joint length. What several photos show counts once."""
        scales = {each: scale.mm_per_px for each in sightings if each.measures and (scale := self.scale_of(each))}
        by_plane = defaultdict(list)
        for each in sorted(scales, key=lambda each: -length_px(each) * scales[each]):
            by_plane[self.planes[each.id][0]].append(each)
        # Parts that a person has merged may be two views of one stretch, so they do not add up.
        lengths = (self._length_px(parts[:_MOST_PARTS]) * scales[parts[0]] for parts in by_plane.values())
        return max((round(length, 1) for length in lengths), default=None)

    def change(self, after: str = "") -> Change:
        """Find how it has changed since that inspection, or its last repair. Unverified sightings are left out."""
        sound = [s for s in self.unrepaired if s.verified and s.measures and s.frame.inspection > after]
        if len({each.frame.inspection for each in sound}) < 2:
            return Change()
        changes = []
        for plane in {self.planes[each.id][0] for each in sound if each.frame.inspection == sound[-1].frame.inspection}:
            on_it = (each for each in sound if self.planes[each.id][0] == plane)
            visits = _chosen([list(visit) for _, visit in groupby(on_it, lambda each: each.frame.inspection)])
            changes.append(self._once("change", visits, self._find_change))
        return Change(*map(any, zip(*changes, strict=True)))

    @cached_property
    def _scaled(self) -> dict[str, tuple[SightingRow, SightingScale]]:
        """For each plane, the latest of the sightings with the surest scale."""
        scaled = sorted(((each, scale) for each in self._all if (scale := own_scale(each))), key=lambda s: -s[1].error)
        return {self.planes[each.id][0]: (each, scale) for each, scale in scaled}

    def _once(self, what: str, groups: list[list[SightingRow]], work: Callable[[list[list[SightingRow]]], Any]) -> Any:
        inputs = [[(fingerprint(s), s.frame.model_id, self.planes[s.id][1].tolist()) for s in each] for each in groups]
        key = hashlib.sha256(repr((what, inputs)).encode()).hexdigest()[:16]
        self.geometry[key] = self.known[key] if key in self.known else work(groups)
        return self.geometry[key]

    def _find_change(self, visits: list[list[SightingRow]]) -> list[bool]:
        return list(map(bool, astuple(find_change([list(map(self._look, visit)) for visit in visits]))))

    def _look(self, sighting: SightingRow) -> Look:
        def overview() -> Gray:
            return decode_overview(self.session.get_one(FrameDataRow, sighting.frame_id).overview)

        return Look(shape_of(sighting), self.planes[sighting.id][1], sighting.method, sighting.frame.model_id, overview)

    def _length_px(self, parts: list[SightingRow]) -> float:
        def joint_px(groups: list[list[SightingRow]]) -> float:
            return joint_length_px([(shape_of(each), self.planes[each.id][1]) for each in groups[0]])

        return float(self._once("length", [parts], joint_px) if parts[1:] else 0) or length_px(parts[0])


def read_histories(session: Session, finding_ids: Collection[str], until: str | None = None) -> dict[str, History]:
    """Read the histories of these findings, with a few queries for them all."""
    if not finding_ids:
        return {}
    sightings, matches = defaultdict(list), defaultdict(list)
    for sighting in session.scalars(select(SightingRow).where(SightingRow.finding_id.in_(finding_ids))):
        sightings[sighting.finding_id].append(sighting)
    if several := [finding_id for finding_id, own in sightings.items() if own[1:]]:
        query = select(SightingRow.finding_id, MatchRow).join(MatchRow, MatchRow.one == SightingRow.id)
        for finding_id, match in session.execute(query.where(SightingRow.finding_id.in_(several), MatchRow.sure)):
            matches[finding_id].append(match)
    records = read_records(session, finding_ids)
    return {each: History(session, each, sightings[each], matches[each], records[each], until) for each in finding_ids}


def read_history(session: Session, finding_id: str, until: str | None = None) -> History:
    """Read one finding's history."""
    return read_histories(session, [finding_id], until)[finding_id]


def _chosen(visits: list[list[SightingRow]]) -> list[list[SightingRow]]:
    """The first two, the last two and some between, each with its longest sightings."""
    recent = sum((visits[-1][0].frame.taken_at - visit[0].frame.taken_at).days < 365 * _YEARS for visit in visits)
    visits = visits[-max(recent + 1, 3) :]
    spread = np.linspace(0, len(visits) - 1, _MOST_VISITS).round().astype(int).tolist()
    indices = sorted({*spread, min(1, len(visits) - 1), max(0, len(visits) - 2)})
    return [sorted(visits[index], key=length_px, reverse=True)[:_MOST_LOOKS] for index in indices]
