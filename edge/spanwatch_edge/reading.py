"""The slow work on one shot. It runs on other threads, and changes nothing."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from spanwatch_edge.baseline import Baseline
from spanwatch_edge.clock import Clock
from spanwatch_edge.health import PictureSummary
from spanwatch_edge.records import Record
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_shared.memory import decode_in_turn
from spanwatch_shared.pictures.masks import Masks, paint
from spanwatch_shared.pictures.photos import Photo
from spanwatch_shared.pictures.quality import assess_quality
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption, describe
from spanwatch_shared.protocol.messages import FrameKey
from spanwatch_shared.signatures.crack_hash import CrackHasher


@dataclass(frozen=True)
class ReadRequest:
    shot: Shot
    caption: Caption
    masks: Masks
    baseline: Baseline | None = None
    afresh: bool = False


@dataclass(frozen=True)
class Reading:
    """A shot that was read. With no record, the spool has the slot already: this photo, or one that it equals."""

    slot: str
    record: Record | None = None
    content: bytes = b""
    summary: PictureSummary | None = None
    unchanged_at: datetime | None = None
    photo: Photo | None = None


def read(request: ReadRequest, hasher: CrackHasher, spool: Spool, clock: Clock) -> Reading:
    content, caption = request.shot.content(), request.caption
    slot = slot_of(FrameKey(caption.bridge, sha256 := hashlib.sha256(content).digest()))
    known = spool.state(slot) == "complete" or (spool.state(slot) == "waiting" and spool.has_pixels(slot))
    if known and not request.afresh and not caption.fixed:
        return Reading(slot)
    photo, quality, summary = decode_in_turn(request.shot.name, content, sha256), None, None
    read_at, elapsed_s, checked = clock.now(), clock.elapsed_s(), clock.checked
    if request.baseline:
        quality = assess_quality(painted := paint(photo.gray, request.masks), photo.thermal, request.masks)
        summary = PictureSummary.at(photo.gray, painted, quality.unusable)
        if known and not request.afresh:
            return Reading(slot, summary=summary)
        taken_at = caption.complete(photo.metadata).captured_at or read_at
        if same := request.baseline.same_as(painted, quality, taken_at):
            return Reading(same, summary=summary, unchanged_at=taken_at)
    frame = replace(
        describe(photo, hasher, caption, request.masks, quality),
        read_at=read_at,
        clock_checked=checked,
        folder="" if caption.live else request.shot.folder,
    )
    source = b"" if caption.live else os.fsencode(request.shot.path.absolute())
    return Reading(slot, Record(frame, source, clock.boot, elapsed_s, caption), content, summary, photo=photo)
