"""Cut evidence from spooled photos."""

import logging
from collections.abc import Sequence

from spanwatch_edge.records import Record
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import OutOfMemoryError, UnreadableError
from spanwatch_shared.memory import decode_in_turn
from spanwatch_shared.parallel import within_memory
from spanwatch_shared.pictures.masks import Masks
from spanwatch_shared.protocol.frames import cut_evidence

log = logging.getLogger(__name__)

_MAX_TILES_A_MESSAGE = 128
_AHEAD_BYTES = 500_000
_KEPT_BYTES = 8_000_000

Tiles = dict[int, tuple[bytes, bytes]]
"""Each one's pixels and colour."""


class Pixels:
    """Cuts evidence. Decoding costs as much as a hundred tiles, so later messages' tiles are cut with the first."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._ahead: dict[tuple[bytes, Masks], Tiles] = {}

    def take(self, record: Record, masks: Masks, wanted: Sequence[int], about_bytes: float) -> Tiles:
        """Give the first of the wanted tiles, until they fill `about_bytes`. Empty if the pixels are gone."""
        ready = self._ahead.pop(key := (record.frame.key.sha256, masks), {})
        if wanted[0] not in ready:
            try:
                ready = within_memory(self._cut, record, masks, wanted)
            except UnreadableError as error:
                if isinstance(error, OutOfMemoryError):
                    log.error("%s: %s", one_line(record.frame.name), error)
                return {}
        tiles = Tiles()
        for tile in wanted[:_MAX_TILES_A_MESSAGE]:
            if tile in ready and about_bytes > 0:
                tiles[tile] = ready.pop(tile)
                about_bytes -= sum(map(len, tiles[tile]))
        if ready:
            self._ahead[key] = ready
        while sum(map(_size, self._ahead.values())) > _KEPT_BYTES:
            del self._ahead[next(iter(self._ahead))]
        return tiles

    def _cut(self, record: Record, masks: Masks, wanted: Sequence[int]) -> Tiles:
        photo, tiles, size = self._spool.decoded.get(slot_of(record.frame.key)), Tiles(), 0
        photo = photo or decode_in_turn(record.frame.name, self._spool.pixels(record) or b"", record.frame.key.sha256)
        for tile, jpeg, chroma in cut_evidence(photo, masks, wanted):
            tiles[tile] = jpeg, chroma
            if (size := size + len(jpeg) + len(chroma)) >= _AHEAD_BYTES:
                break
        return tiles


def _size(tiles: Tiles) -> int:
    return sum(len(jpeg) + len(chroma) for jpeg, chroma in tiles.values())
