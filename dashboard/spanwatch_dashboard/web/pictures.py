"""The viewer's tiles and layers, and thumbnails. None may be cached, since a mask can be added at any time."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated

import msgspec
import numpy as np
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from spanwatch_cloud.queries.viewer import layers
from spanwatch_cloud.reports import pictures
from spanwatch_cloud.reports.maps.stitching import map_tile
from spanwatch_dashboard.site import Site
from spanwatch_shared.errors import SpanwatchError

THUMBNAIL_PX = pictures.THUMBNAIL_PX

_MOST_LEVEL, _MOST_MAP_LEVEL = 7, 14
_Transform = Annotated[list[Annotated[float, msgspec.Meta(gt=-1e9, lt=1e9)]], msgspec.Meta(min_length=9, max_length=9)]
_Laid = tuple[Annotated[int, msgspec.Meta(ge=0, le=2**62)], _Transform]


def photo_thumbnail(frame_id: int) -> str:
    return f"/picture/{frame_id}/small.jpg"


def sighting_thumbnail(sighting_id: str) -> str:
    return f"/picture/sighting/{sighting_id}.jpg"


def routes(site: Site) -> list[Route]:
    answers: dict[str, Callable[..., bytes | None]] = {
        "sighting/{sighting_id}.jpg": lambda _, sighting_id: site.read(
            pictures.sighting_thumbnail, _named(sighting_id)
        ),
        "surface/{surface:file}/{day}/{level:file}/{column}/{row}.jpg": partial(_map_tile, site),
        "{frame:file}/small.jpg": lambda _, frame: site.read(pictures.photo_thumbnail, frame),
        "{frame:file}/{level:file}/{column:file}/{row:file}.jpg": partial(_tile, site),
        "{frame:file}/layers.json": partial(_layers, site),
        "{unknown:rest}": lambda _, unknown: None,
    }
    return [Route(f"/picture/{path}", partial(_answer, make)) for path, make in answers.items()]


def _answer(make: Callable[..., bytes | None], request: Request) -> Response:
    if (content := make(request, **request.path_params)) is None:
        return Response("There is no such picture.", 404)
    return Response(content, media_type="application/json" if request.url.path.endswith(".json") else "image/jpeg")


def _tile(site: Site, request: Request, frame: int, level: int, column: int, row: int) -> bytes | None:
    query, laid = request.query_params, None
    if "laid" in query:
        try:
            other, numbers = msgspec.json.decode(f"[{query['laid']}, [{query.get('transform', '')}]]", type=_Laid)
        except msgspec.DecodeError:
            raise SpanwatchError("to lay one photo on another, give its number and a transform of nine") from None
        laid = other, np.reshape(numbers, (3, 3))
    place, enhanced = (level, column, row), "enhanced" in query
    return site.read(pictures.viewer_tile, frame, place, enhanced, laid) if level <= _MOST_LEVEL else None


def _map_tile(site: Site, _request: Request, surface: int, day: str, level: int, column: str, row: str) -> bytes | None:
    if level > _MOST_MAP_LEVEL or not re.fullmatch(
        r"\d{4}-\d\d-\d\d( -?\d{1,6}){2}", f"{day} {column} {row}", re.ASCII
    ):
        return None
    return site.read(map_tile, surface, day, level, int(column), int(row))


def _layers(site: Site, request: Request, frame: int) -> bytes | None:
    found = site.read(layers, frame, _named(request.query_params.get("sighting", "")))
    return msgspec.json.encode(found) if found else None


def _named(sighting_id: str) -> str:
    return sighting_id if sighting_id.isalnum() else ""
