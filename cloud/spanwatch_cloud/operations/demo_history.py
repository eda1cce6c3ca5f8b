"""Drawn bridges for the demo, each inspected a few times. One crack grows."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.actions.views import set_view
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import now
from spanwatch_cloud.synthetic.walls import draw_branching_crack, draw_wall
from spanwatch_shared.arrays import Array
from spanwatch_shared.pictures.colour import chroma_of
from spanwatch_shared.pictures.photos import to_gray
from spanwatch_shared.pictures.shots import shots_in
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol.frames import Caption

VIEW = "drawn view"
_WIDTH, _HEIGHT, _MARGIN = 1792, 1280, 60
_DAYS_APART, _MM_PER_PX = 120, 0.3


@dataclass(frozen=True)
class _Drawn:
    name: str
    position: tuple[float, float]
    element: str
    widths_px: tuple[tuple[float, ...], ...]
    """For each inspection, those of its cracks."""


_BRIDGES = {
    "demo-1": _Drawn("Drawn viaduct", (0.52, 1.31), "girder", ((2.4, 2), (2.5, 2), (3, 2), (3.7, 2), (4.2, 2))),
    "demo-2": _Drawn("Drawn overpass", (0.47, 1.42), "pier cap", ((2.6,), (2.6,), (2.6,))),
    "demo-3": _Drawn("Drawn footbridge", (0.43, 1.35), "deck", ((), ())),
    "demo-4": _Drawn("Drawn culvert", (0.56, 1.39), "wall", ()),
}


def draw_history(store: Store, scratch: Path) -> dict[str, tuple[str, list[Path]]]:
    """Draw bridges and import all but their last photos. Returns each one's name, and the photo for its agent."""
    left = {}
    for seed, (bridge, drawn) in enumerate(_BRIDGES.items()):
        with store.writing() as session:
            add_bridge(session, OPERATOR, bridge, drawn.name, drawn.position).spans = 3
            set_view(
                session,
                OPERATOR,
                bridge,
                VIEW,
                span="2",
                element=drawn.element,
                material="reinforced",
                mm_per_px=_MM_PER_PX,
            )
        if paths := [scratch / f"{bridge}-visit-{number + 1}.jpg" for number in range(len(drawn.widths_px))]:
            wall = draw_wall(np.random.default_rng(seed), _WIDTH + _MARGIN, _HEIGHT + _MARGIN)
            for inspection, path in enumerate(paths):
                path.write_bytes(_photo(seed, wall, drawn, inspection))
            list(import_photos(store, OPERATOR, shots_in(paths[:-1]), Caption(bridge, VIEW), {}, folder=store.folder))
            left[bridge] = drawn.name, paths[-1:]
    return left


def _photo(seed: int, wall: Array, drawn: _Drawn, inspection: int) -> bytes:
    wall = wall.copy()
    for index, width_px in enumerate(widths_px := drawn.widths_px[inspection]):
        centre = np.array([_WIDTH * (index + 0.5) / len(widths_px), _HEIGHT / 2])
        draw_branching_crack(np.random.default_rng([seed, index]), wall, centre, 1350 - 600 * index, width_px)
    rng = np.random.default_rng([seed, 100 + inspection])
    x, y = rng.integers(_MARGIN, size=2)
    bgr = cv2.convertScaleAbs(wall[y : y + _HEIGHT, x : x + _WIDTH], alpha=rng.uniform(0.92, 1.08))
    image = Image.fromarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    taken_at = now() - timedelta(_DAYS_APART * (len(drawn.widths_px) - 1 - inspection))
    return as_jpeg(to_gray(image), taken_at, drawn.position, chroma_of(image))
