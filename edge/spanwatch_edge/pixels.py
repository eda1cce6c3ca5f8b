"""Cut evidence from spooled photos."""

import logging
from collections.abc import Sequence

from spanwatch_edge.memory import decode_in_turn
from spanwatch_edge.records import Record
from spanwatch_edge.spool import Spool
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import OutOfMemoryError, UnreadableError
from spanwatch_shared.parallel import within_memory
from spanwatch_shared.pictures.masks import Masks, paint
from spanwatch_shared.signatures.evidence import encode_evidence

log = logging.getLogger(__name__)

_MAX_TILES_A_MESSAGE = 128
_AHEAD_BYTES = 500_000
_KEPT_BYTES = 8_000_000


class Pixels:
    """Cuts evidence. Decoding costs as much as a hundred tiles, so later messages' tiles are cut with the first."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._ahead: dict[tuple[bytes, Masks], dict[int, bytes]] = {}

    def take(self, record: Record, masks: Masks, wanted: Sequence[int], about_bytes: float) -> dict[int, bytes]:
        """Give the first of the wanted tiles, until they fill `about_bytes`. Empty if the pixels are gone."""
        ready = self._ahead.pop(key := (record.frame.key.sha256, masks), {})
        if wanted[0] not in ready:
            try:
                ready = within_memory(self._cut, record, masks, wanted)
            except UnreadableError as error:
                if isinstance(error, OutOfMemoryError):
                    log.error("%s: %s", one_line(record.frame.name), error)
                return {}
        tiles: dict[int, bytes] = {}
        for tile in wanted[:_MAX_TILES_A_MESSAGE]:
            if tile in ready and about_bytes > 0:
                tiles[tile] = ready.pop(tile)
                about_bytes -= len(tiles[tile])
        if ready:
            self._ahead[key] = ready
        while sum(map(_size, self._ahead.values())) > _KEPT_BYTES:
            del self._ahead[next(iter(self._ahead))]
        return tiles

    def _cut(self, record: Record, masks: Masks, wanted: Sequence[int]) -> dict[int, bytes]:
        gray = paint(decode_in_turn(record.frame.name, self._spool.pixels(record) or b"").gray, masks)
        boxes, tiles, size = record.frame.grid.boxes, {}, 0
        for tile in wanted:
            if tile < len(boxes) and size < _AHEAD_BYTES:
                tiles[tile] = encode_evidence(gray, boxes[tile])
                size += len(tiles[tile])
        return tiles


def _size(tiles: dict[int, bytes]) -> int:
    return sum(map(len, tiles.values()))
