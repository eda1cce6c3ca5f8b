"""Turn surfaces' maps into the faces of elements, in feet."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import Limits, suggest
from spanwatch_cloud.assessment.coverage import PlacedPhoto, inspected_by, moved, united
from spanwatch_cloud.assessment.quantities import Defect, Face
from spanwatch_cloud.findings import wording
from spanwatch_cloud.findings.maps import MappedFinding, SurfaceMap
from spanwatch_cloud.inventory.catalogue import KINDS
from spanwatch_cloud.store.places import place_key
from spanwatch_cloud.store.surfaces import placements_of
from spanwatch_cloud.store.tables import FindingRow, PlacementRow, StationRow
from spanwatch_cloud.vision.defects import CRACK
from spanwatch_cloud.vision.registration import transform_points
from spanwatch_shared.arrays import Array
from spanwatch_shared.names import fold

DIRECTIONS = {"right": 1, "left": -1, "down": 1j, "up": -1j}
_LEVEL_FACES = ("soffit", "bottom", "underside", "top")
_NOMINAL_FT = 0.001  # a pixel with no scale, which only a count of columns uses


class ElementFace(NamedTuple):
    number: int | None
    span_key: str
    face: Face


class Station(NamedTuple):
    xy: Array
    station: float | None
    direction: str


def read_stations(session: Session, surface_ids: Sequence[int]) -> dict[int, Station]:
    query = select(StationRow).join(PlacementRow, PlacementRow.frame_id == StationRow.frame_id).order_by(StationRow.id)
    rows = session.scalars(query.where(PlacementRow.surface_id.in_(surface_ids))).all()
    placements = placements_of(session, [row.frame_id for row in rows])
    latest = {placements[row.frame_id].surface: row for row in rows}
    return {
        key: Station(
            transform_points(np.array([[r.x, r.y]]), placements[r.frame_id].transform)[0], r.station, r.direction
        )
        for key, r in latest.items()
        if r.station is not None or r.direction != "right"
    }


def faces_of(
    surface: SurfaceMap,
    station: Station | None,
    number_of: Callable[[str | None], int | None],
    limits: Limits,
) -> Iterator[ElementFace]:
    """Yield a face for each element and span that a surface's photos show."""
    photos, place = defaultdict[tuple[int | None, str], list[PlacedPhoto]](list), surface.place
    for own, photo in zip(surface.places, surface.photos, strict=True):
        photos[number_of(own["element"]), place_key("span", own["span"] or "")].append(photo)
    to_feet, taken = _to_feet(surface, station), shapely.Polygon()
    for (number, span), some in sorted(photos.items(), key=lambda each: -len(each[1])):
        material = KINDS[number].material if number in KINDS else None
        defects = [each for mapped in surface.findings if (each := _defect(mapped, material, limits))]
        inspected = inspected_by([each for each in some if surface.scale and not each.is_coarse])
        if len(photos) > 1:
            region = united(each.footprint for each in some).difference(taken)
            inspected, taken = inspected.difference(taken), united([taken, region])
            defects = [each._replace(geometry=each.geometry & region) for each in defects]
        in_feet = [
            each._replace(geometry=moved(each.geometry, to_feet)) for each in defects if not each.geometry.is_empty
        ]
        side = fold(place.face) if place.face else None
        yield ElementFace(number, span, Face(moved(inspected, to_feet), in_feet, side, station and station.station))


def _to_feet(surface: SurfaceMap, station: Station | None) -> Array:
    """An upright face runs across its map. A level one may lie any way, and is taken to run along its longer side."""
    along = complex(DIRECTIONS[station.direction] if station else 1)
    if not station and (surface.georeference or fold(surface.place.face or "") in _LEVEL_FACES):
        corners = shapely.get_coordinates(shapely.oriented_envelope(united(each.footprint for each in surface.photos)))
        longer = max(np.diff(corners[:3], axis=0) @ [1, 1j], key=abs)
        along = longer / abs(longer)
    feet = surface.scale.mm_per_px / wording.MM_IN_FOOT if surface.scale else _NOMINAL_FT
    turn = feet * np.array([[along.real, along.imag], [-along.imag, along.real]])
    return np.vstack([np.column_stack([turn, -turn @ (station.xy if station else np.zeros(2))]), [0, 0, 1]])


def _defect(mapped: MappedFinding, material: str | None, limits: Limits) -> Defect | None:
    """A repaired crack counts as sealed, which is a state better. What may be no defect is not rated yet."""
    finding = mapped.finding
    if finding.standing == "repaired":
        is_wide = finding.defect == CRACK and _by_width(finding, material, limits) == 3
        return Defect(mapped.geometry, 2) if is_wide else None
    if not finding.state and (finding.may_be_joint or finding.for_review):
        return Defect(mapped.geometry, None)
    state = finding.state or _by_width(finding, material, limits)
    return Defect(mapped.geometry, state, bool(mapped.lines) and not finding.rated_state)


def _by_width(finding: FindingRow, material: str | None, limits: Limits) -> int | None:
    """With its element's material, where its own photos name none."""
    material = finding.material or material
    if material and (gauge_mm := wording.counted_gauge_mm(finding)):
        return limits.state(material, gauge_mm)
    return suggestion.state if (suggestion := suggest(limits, material, wording.photo_width(finding))) else None
