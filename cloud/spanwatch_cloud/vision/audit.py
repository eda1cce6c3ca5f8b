"""A small random sample of unflagged tiles, so that misses can be seen and retraining is not fed on alarms alone."""

import hashlib
from collections.abc import Collection

TILES_PER_AUDIT = 250


def audit_tiles(sha256: bytes, tiles: int, suspects: Collection[int]) -> list[int]:
    """Choose tiles to audit by the frame's hash, so that every worker and every way in picks the same ones."""
    number = (tiles + int.from_bytes(sha256[-4:]) % TILES_PER_AUDIT) // TILES_PER_AUDIT
    others = set(range(tiles)).difference(suspects)
    return sorted(others, key=lambda tile: hashlib.sha256(sha256 + tile.to_bytes(2)).digest())[:number]
