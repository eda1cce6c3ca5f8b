"""Drawn bridges for the demo, each inspected a few times. One crack grows."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np

from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.actions.views import set_view
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.tables import now
from spanwatch_cloud.synthetic.concrete import draw_concrete
from spanwatch_cloud.synthetic.strokes import blurred, path_through, stroke, waver
from spanwatch_shared.pictures.shots import shots_in
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol.frames import Caption

VIEW = "drawn view"
_WIDTH, _HEIGHT, _MARGIN = 1536, 1024, 60
_DAYS_APART, _MM_PER_PX = 120, 0.2


@dataclass(frozen=True)
class _Drawn:
    name: str
    position: tuple[float, float]
    element: str
    widths_px: tuple[tuple[float, ...], ...]
    """For each inspection, those of its cracks."""


_BRIDGES = {
    "demo-1": _Drawn("Drawn viaduct", (0.52, 1.31), "girder", ((4, 3), (4.1, 3), (4.9, 3), (6.3, 3), (7.4, 3))),
    "demo-2": _Drawn("Drawn overpass", (0.47, 1.42), "pier cap", ((3.2,), (3.2,), (3.2,))),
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
            for inspection, path in enumerate(paths):
                path.write_bytes(_photo(seed, drawn, inspection))
            list(import_photos(store, OPERATOR, shots_in(paths[:-1]), Caption(bridge, VIEW), {}))
            left[bridge] = drawn.name, paths[-1:]
    return left


def _photo(seed: int, drawn: _Drawn, inspection: int) -> bytes:
    picture = draw_concrete(seed, _WIDTH + _MARGIN, _HEIGHT + _MARGIN, 0).astype(np.float32)
    for index, width_px in enumerate(widths_px := drawn.widths_px[inspection]):
        rng = np.random.default_rng([seed, index])
        centre = np.array([_WIDTH * (index + 0.5) / len(widths_px), _HEIGHT / 2])
        path = path_through(rng, centre, rng.uniform(1.2, 1.9), 900 - 350 * index, 0.45, 0.1)
        picture *= 1 - 0.7 * blurred(stroke(picture.shape, path, width_px * (1 + 0.06 * waver(rng, len(path), 6))), 0.7)
    rng = np.random.default_rng([seed, 100 + inspection])
    x, y = rng.integers(_MARGIN, size=2)
    gray = cv2.convertScaleAbs(picture[y : y + _HEIGHT, x : x + _WIDTH], alpha=rng.uniform(0.85, 1.05))
    return as_jpeg(gray, now() - timedelta(_DAYS_APART * (len(drawn.widths_px) - 1 - inspection)), drawn.position)
