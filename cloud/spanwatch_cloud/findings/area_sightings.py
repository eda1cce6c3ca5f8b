"""Areas as sightings. One that a new analysis or a person outlines anew keeps its id."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy.orm import Session

from spanwatch_cloud.findings import numbering
from spanwatch_cloud.findings.matching import areas_in
from spanwatch_cloud.findings.protection import is_spoken_for
from spanwatch_cloud.store.tables import FrameRow, SightingRow
from spanwatch_cloud.vision.areas.outlines import Area, overlap
from spanwatch_cloud.vision.measuring.method import METHOD
from spanwatch_cloud.vision.measuring.trace import Trace

_SAME_FROM = 0.3

Areas = Mapping[Area, bool | None]
"""A frame's areas, each with `SightingRow.heeded`."""


def area_of(sighting: SightingRow) -> Area:
    assert sighting.area
    return Area.unpack(sighting.area)


def sameness(one: Area, other: Area) -> float:
    """Give how far two areas of a frame overlap, or 0 if they are not the same defect."""
    share = overlap(one.outline, other.outline) if one.defect == other.defect else 0
    return share if share >= _SAME_FROM else 0


def stored_areas(session: Session, frame: FrameRow) -> Areas:
    return {area_of(each): each.heeded for each in areas_in(session, frame.id)}


def area_values(session: Session, frame: FrameRow, areas: Areas) -> list[dict[str, Any]]:
    """Give the columns of a frame's areas, and of stored ones that none replaces and that entries would go with."""
    old = {each.id: (each, area_of(each)) for each in areas_in(session, frame.id)}
    pairs = [(sameness(area, then), key, area) for area in areas for key, (_, then) in old.items()]
    ids = dict[Area, str]()
    for share, key, area in sorted(pairs, key=lambda pair: (-pair[0], -pair[2].area_px)):
        if share and area not in ids and key not in ids.values():
            ids[area] = key
    replaced = {key for share, key, _ in pairs if share}
    kept = {key: area for key, (row, area) in old.items() if key not in replaced and is_spoken_for(session, row)}
    values = [_values(frame, key, area, None) for key, area in kept.items()]
    for area, heeded in areas.items():
        seed = frame.sha256 + f"{area.defect} {tuple(area.box)} {frame.bridge}".encode()
        key = ids.get(area) or numbering.free_sighting_id(session, seed, [each["id"] for each in values])
        values.append(_values(frame, key, area, heeded))
    return values


def _values(frame: FrameRow, key: str, area: Area, heeded: bool | None) -> dict[str, Any]:
    return {
        **{"id": key, "defect": area.defect, "area": area.pack(), "heeded": heeded, "score": area.score},
        **{"tiles": area.tiles(frame.grid), **area.box._asdict(), "verified": True},
        **{"method": METHOD, "trace": Trace(()).pack(), "measures": {}},
    }
