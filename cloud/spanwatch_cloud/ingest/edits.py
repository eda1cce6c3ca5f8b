"""Keep a frame's sightings true to the edits that people have made with the pen.

The cracks that edits have touched are stored as they were before. The sightings follow from those, the frame's other
cracks and the edits in force. So any edit can be undone, and no new analysis overwrites one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import msgspec
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.matching import cracks_in
from spanwatch_cloud.findings.protection import as_crack, marks_in, tiles_in
from spanwatch_cloud.findings.record import drawn_on
from spanwatch_cloud.ingest.evidence import screened
from spanwatch_cloud.ingest.outlines import OUTLINE
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.tables import EntryRow, FrameRow
from spanwatch_cloud.vision.cracks import Crack
from spanwatch_cloud.vision.editing import Edit, Editor, Tool
from spanwatch_cloud.vision.measuring.measures import Measures
from spanwatch_cloud.vision.measuring.mosaic import Mosaic
from spanwatch_cloud.vision.measuring.trace import Trace
from spanwatch_cloud.vision.segmented import pixels_of
from spanwatch_cloud.vision.sightings import Sighting, sighting_of
from spanwatch_shared.signatures.evidence import decode_overview


class _Unedited(msgspec.Struct, frozen=True):
    cracks: list[tuple[Sighting, bytes, Measures | None, int]] = []
    claimed: frozenset[int] = frozenset()
    """Their tiles, and those of what the edits have made of them."""


@dataclass(frozen=True)
class EditedFrame:
    editor: Editor
    unedited: list[Crack]
    needed: set[int]
    """The tiles in which its drawn lines are measured."""

    def pack(self) -> bytes | None:
        """Give what the frame must store, with the editor's cracks as its sightings."""
        before, after = ({id(crack) for crack in each} for each in (self.unedited, self.editor.cracks))
        touched = [crack for crack in self.unedited if id(crack) not in after]
        made = [crack for crack in self.editor.cracks if id(crack) not in before]
        stored = [(each.sighting, each.trace.pack(), each.measures, each.method) for each in touched]
        claimed = frozenset(tiles_in(each.sighting for each in touched + made))
        return msgspec.msgpack.encode(_Unedited(stored, claimed), enc_hook=float) if made else None


def edits_in(session: Session, frame_id: int) -> dict[EntryRow, Edit]:
    """List the edits of a frame's cracks that are not undone, oldest first."""
    return {
        entry: Edit(cast(Tool, row.tool), tuple(map(tuple, row.points)), row.reach_px)
        for entry, row in drawn_on(session, frame_id).items()
        if row.tool != OUTLINE
    }


def claimed_tiles(row: FrameRow) -> frozenset[int]:
    """Give the tiles of a frame's edited cracks."""
    return _stored(row).claimed


def with_edits(
    session: Session, row: FrameRow, found: Sequence[Crack] | None = None, coming: Iterable[Edit] = ()
) -> EditedFrame:
    """Apply a frame's edits to the cracks that an analysis has `found`, or else to those that are stored.

    The editor is given the pixels for the `coming` edits too.
    """
    assert row.data
    stored, scores, grid = _stored(row), screened(row.data), row.grid
    edits = list(edits_in(session, row.id).values())
    cracks = [Crack(sighting, Trace.unpack(trace), *rest) for sighting, trace, *rest in cast(list[Any], stored.cracks)]
    cracks += [each for each in found or () if stored.claimed.isdisjoint(each.sighting.tiles)]
    # A new crack that runs into an edited one is left out, and what it would have replaced stays.
    free = set(range(len(grid))) if found is None else tiles_in(each.sighting for each in found)
    taken = tiles_in(each.sighting for each in cracks) | stored.claimed
    cracks += [as_crack(s) for s in cracks_in(session, row.id) if taken.isdisjoint(s.tiles) and free & {*s.tiles}]
    unmarked = marks_in(session, row).keys() - tiles_in(each.sighting for each in cracks)
    cracks += [Crack(sighting_of(grid, [tile], scores, ()), Trace(()), None) for tile in sorted(unmarked)]
    needed = set[int]().union(*(edit.tiles_needed(grid) for edit in (*edits, *coming)))
    pixels = {each.tile: pixels_of(each.jpeg) for each in evidence_of(session, row, needed)}
    cracks.sort(key=lambda crack: crack.sighting.tiles)
    editor = Editor(Mosaic(grid, pixels, decode_overview(row.data.overview)), scores, cracks)
    editor.replay(edits)
    return EditedFrame(editor, cracks, needed)


def _stored(row: FrameRow) -> _Unedited:
    return msgspec.msgpack.decode(row.data.unedited, type=_Unedited) if row.data and row.data.unedited else _Unedited()
