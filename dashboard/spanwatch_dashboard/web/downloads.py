"""Exports and reports. They are made in a temporary file, so that a large one fills no memory."""

import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.reports.export import FORMATS
from spanwatch_cloud.reports.pdf.document import write_report
from spanwatch_cloud.reports.pictures import whole
from spanwatch_cloud.store.findings import find_finding, worst_findings
from spanwatch_cloud.store.tables import SightingRow
from spanwatch_dashboard.site import Site
from spanwatch_shared.errors import SpanwatchError

PREFIX = "/download/"
_TYPES = {"csv": "text/csv", "json": "application/json", "geojson": "application/geo+json", "pdf": "application/pdf"}


def address(kind: str, bridge: str | None = None, inspection: str | None = None) -> str:
    query = {name: value for name, value in (("bridge", bridge), ("inspection", inspection)) if value}
    return f"{PREFIX}{kind}?{urlencode(query)}"


def picture_address(sighting_id: str, traced: bool) -> str:
    return f"{PREFIX}jpg?sighting={sighting_id}" + "&traced" * traced


def answer(site: Site, request: Request) -> Response:
    kind, query = request.scope["path"].removeprefix(PREFIX), request.query_params
    if kind == "jpg":
        return _picture(site, query.get("sighting", ""), "traced" in query)
    if kind not in _TYPES or (kind == "pdf" and "bridge" not in query):
        raise SpanwatchError("there is no such download")
    file = tempfile.TemporaryFile(dir=site.folder.path)  # noqa: SIM115 (the response closes it)
    with site.store.reading() as session:
        bridge = find_bridge(session, query["bridge"]) if "bridge" in query else None
        if kind == "pdf" and bridge:
            write_report(session, bridge, query.get("inspection"), file)
        else:
            file.write(b"\xef\xbb\xbf" * (kind == "csv"))  # by which a spreadsheet knows UTF-8
            file.writelines(
                map(str.encode, FORMATS[kind](session, worst_findings(session, bridge=bridge.id if bridge else None)))
            )
    name = "-".join(filter(None, ["spanwatch", bridge.id if bridge else None, query.get("inspection", "")[:10]]))
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}.{kind}"}
    return StreamingResponse(_pieces(file), media_type=_TYPES[kind], headers=headers)


def _picture(site: Site, sighting_id: str, traced: bool) -> Response:
    with site.store.reading() as session:
        finding = find_finding(session, sighting_id)
        jpeg = whole(session, session.get(SightingRow, sighting_id) or finding.sightings[0], traced)
    return Response(
        jpeg,
        media_type="image/jpeg",
        headers={"Content-Disposition": f"attachment; filename=finding-{finding.number}.jpg"},
    )


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, 1 << 18), b"")
