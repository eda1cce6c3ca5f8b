"""The map of bridges."""

from collections.abc import Sequence

from spanwatch_cloud.queries.bridges import Bridge
from spanwatch_cloud.queries.values import Preferences
from spanwatch_cloud.queries.wording import GROUPS
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.scripts import component

_NAMED = 8


def draw_map(bridges: Sequence[Bridge], chosen: Preferences) -> None:
    """Draw bridges, given worst first, with the worst named. Each group differs in shape as well as in colour."""
    if not (placed := [bridge for bridge in bridges if bridge.position]):
        html.notice("None of these bridges has a position. Importing the inventory gives them theirs.")
        return
    marks = [
        {
            **{"at": bridge.position, "name": bridge.name, "says": f"{bridge.name}: {bridge.reason}"},
            **{"href": html.address("bridge", id=bridge.id), "group": GROUPS.index(bridge.group)},
            "named": index < _NAMED and bool(bridge.findings or len(placed) <= _NAMED),
        }
        for index, bridge in enumerate(placed)
    ]
    component("bridges")(data={"bridges": marks, "tiles": chosen.map_tiles}, key="map")
    present = {bridge.group for bridge in placed}
    keys = (
        html.faint(html.tag("i", class_=f"sw-group-{i}"), group) for i, group in enumerate(GROUPS) if group in present
    )
    html.row(*keys, html.faint(f"Map: {chosen.map_credit}") if chosen.map_tiles and chosen.map_credit else None)
