"""A frame's areas follow from those that models have found and the outlines that people have drawn."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.area_sightings import Areas, area_of, sameness
from spanwatch_cloud.findings.matching import areas_in
from spanwatch_cloud.findings.protection import protected_findings
from spanwatch_cloud.findings.record import drawn_on
from spanwatch_cloud.findings.standing import OUTGROWN
from spanwatch_cloud.store.tables import FindingRow, FrameRow, SightingRow
from spanwatch_cloud.vision.areas.among_cracks import among_areas, touches
from spanwatch_cloud.vision.areas.outlines import Area
from spanwatch_cloud.vision.cracks import Crack

OUTLINE = "outline"
_IS_REJECTED = FindingRow.standing == "rejected"
# Its finding was rejected, or ceased to be, after its frame's cracks were stored.
MISJUDGED = (
    select(SightingRow.frame_id)
    .join(FindingRow)
    .where(SightingRow.heeded.in_((True, False)), SightingRow.heeded == _IS_REJECTED)
)


class Settled(NamedTuple):
    found: list[Area]
    """What the frame must store as the models' work."""
    areas: Areas
    cracks: list[Crack]


def settle(
    session: Session, row: FrameRow, found: Sequence[Area], traced: Sequence[Crack], kept: Collection[int]
) -> Settled:
    """Lay people's work on what an analysis has found and traced. A rejected area has no bearing on the cracks."""
    old = areas_in(session, row.id)
    areas = with_outlines(session, row, found := _with_protected(session, row, old, found))
    closed = [
        each for each in old if each.finding_id and session.get_one(FindingRow, each.finding_id).standing == "rejected"
    ]
    real = [area for area in areas if not any(_is_about(area, area_of(each)) for each in closed)]
    heeded = {area: area in real if touches(area, traced, row.grid) else None for area in areas}
    return Settled(found, heeded, among_areas(traced, real, row.grid, kept))


def with_outlines(session: Session, row: FrameRow, found: Sequence[Area]) -> list[Area]:
    """Apply the outlines that are not undone, oldest first. Each replaces the areas of its kind that it lies on."""
    areas = list(found)
    for entry, edit in drawn_on(session, row.id).items():
        if edit.tool == OUTLINE:
            new = drawn_area(entry.defect, edit.points, entry.id)
            areas = [*(each for each in areas if not sameness(each, new)), new]
    return areas


def drawn_area(defect: str, points: Sequence[Sequence[float]], entry_id: int | None = None) -> Area:
    return Area(defect, np.array(points, np.float32).round(), 1, for_review=False, drawn=entry_id)


def found_areas(row: FrameRow) -> list[Area]:
    return [Area.unpack(each) for each in (row.data and row.data.areas) or ()]


def _with_protected(session: Session, row: FrameRow, old: Sequence[SightingRow], found: Sequence[Area]) -> list[Area]:
    """An outline that a person has dealt with stays as they saw it, unless a new model sees far more there."""
    ids = protected_findings(session, {each.finding_id for each in old if each.finding_id}) if old else set()
    dealt_with = [area_of(each) for each in old if each.finding_id in ids]
    kept = [area for area in found_areas(row) if any(sameness(area, each) for each in dealt_with)]
    new = [area for area in found if not any(_is_about(area, each) for each in kept)]
    return [each for each in kept if not any(sameness(each, area) for area in new)] + new


def _is_about(area: Area, judged: Area) -> bool:
    return bool(sameness(area, judged)) and area.area_px <= OUTGROWN * judged.area_px
