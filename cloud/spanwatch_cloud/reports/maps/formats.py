"""The files that maps are written as. Each one's libraries are loaded only when it is asked for."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import BinaryIO

from sqlalchemy.orm import Session

from spanwatch_cloud.findings.maps import SurfaceMap
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_shared.errors import SpanwatchError

WRITERS = {
    "pdf": "sheet:write_sheets",
    "png": "sheet:write_png",
    "dxf": "dxf:write_dxf",
    "gpkg": "geopackage:write_geopackage",
}


def write_maps(
    session: Session, bridge: BridgeRow, surfaces: Sequence[SurfaceMap], kind: str, out: BinaryIO
) -> list[str]:
    """Write maps as one of `WRITERS`, and say which were left out."""
    if not surfaces:
        raise SpanwatchError(f"bridge {bridge.id} has no usable photo in that inspection, so there is no map")
    resolve_name(f"{__package__}.{WRITERS[kind]}")(session, bridge, surfaces, out)
    if kind == "png":
        return [
            f"surface {each.id} ({each.name}) is not in the picture; name it with --surface" for each in surfaces[1:]
        ]
    unscaled = [each for each in surfaces if not each.scale and kind != "pdf"]
    return [f"surface {each.id} ({each.name}) has no scale, and is left out" for each in unscaled]
