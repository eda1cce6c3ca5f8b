"""What a device must know of a view before it may send a picture of it."""

import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from spanwatch_shared.pictures.masks import Masks
from spanwatch_shared.pictures.scale import MmPerPx

Seconds = Annotated[float, Meta(gt=0, le=1e8)]
EVERY_S, FULL_EVERY_S = 600.0, 86_400.0


class ViewSettings(Struct, frozen=True, kw_only=True, omit_defaults=True):
    masks: Masks = ()
    mm_per_px: MmPerPx | None = None
    """Only for `check` to show. The server applies it."""
    every_s: Seconds | None = None
    full_every_s: Seconds | None = None
    aim: Annotated[int, Meta(ge=0, le=2**31)] = 0
    """Raised when a person accepts that the camera now points elsewhere."""

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self)).hexdigest()[:8]
