"""Each face's map, in the report."""

from collections.abc import Iterator, Sequence

from reportlab.platypus import Flowable
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.maps import SurfaceMap
from spanwatch_cloud.queries.maps import facts_of
from spanwatch_cloud.reports.pdf.layout import LEAD, NOTE, WIDTH_PT, heading, text
from spanwatch_cloud.reports.pdf.map_drawing import MapDrawing, legend
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_shared.console import count

_MOST_FACES, _MOST_SINGLE = 30, 4
_LEAST_PT, _FULL_PT, _SMALL_PT = 150, 560, 270


class _Face(Flowable):
    """Its map takes the room that is left on the page, if that is enough."""

    def __init__(self, session: Session, surface: SurfaceMap, chosen: Preferences) -> None:
        super().__init__()
        self._draws = session, surface, chosen
        facts = "; ".join(f"{label.lower()}: {said}" for label, said in facts_of(surface, chosen).items())
        self._words = text(surface.name, LEAD), legend([surface]), text(f"{facts.capitalize()}.", NOTE)
        self._most_pt = _FULL_PT if surface.photos[1:] or surface.georeference else _SMALL_PT

    def wrap(self, width_pt: float, height_pt: float) -> tuple[float, float]:
        words_pt = sum(each.wrap(width_pt, height_pt)[1] + 3 for each in self._words) + 12
        room_pt = min(max(height_pt - words_pt - 1, _LEAST_PT, self._most_pt * 0.55), self._most_pt)
        self._parts = self._words[0], MapDrawing(*self._draws, WIDTH_PT, room_pt), *self._words[1:]
        self.width, self.height = width_pt, words_pt + self._parts[1].height
        return self.width, self.height

    def draw(self) -> None:
        y = self.height - 4
        for each in self._parts:
            each.drawOn(self.canv, 0, y := y - each.height - 3)


def maps(session: Session, surfaces: Sequence[SurfaceMap], chosen: Preferences) -> Iterator[Flowable]:
    """Draw the faces of several photos, and the few single photos with the worst findings."""
    worst_first = sorted(surfaces, key=lambda each: min((mapped.finding.rank for mapped in each.findings), default=0))
    singles = [each for each in worst_first if not each.photos[1:] and (each.findings or each.georeference)]
    if not (shown := [*(each for each in worst_first if each.photos[1:]), *singles[:_MOST_SINGLE]][:_MOST_FACES]):
        return
    yield from heading("Maps", room_pt=420 if shown[0].photos[1:] else 300)
    if left := len(surfaces) - len(shown):
        yield text(f"Not drawn here: {count(left, 'face')} with less to show. The Map page has them all.", NOTE)
    yield from (_Face(session, each, chosen) for each in shown)
