"""Score stored frames again, with the model that is now active for their recipe."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.ingest.evidence import derive_anew
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.findings import evidence_of
from spanwatch_cloud.store.tables import DeviceRow, FindingRow, FrameDataRow, FrameRow, ModelRow, SightingRow
from spanwatch_cloud.vision.model import Model
from spanwatch_shared.console import count, one_line
from spanwatch_shared.signatures.signing import unpack

_REST = 0.3  # of the time that a frame took. SQLite has one writer, and does not make them take turns.
_NAMED = 5


@dataclass
class Rescored:
    frames: int = 0
    asking: int = 0
    """Frames whose devices are asked for more pixels."""
    lacking: list[str] = field(default_factory=list)
    """The names of frames with a new crack whose pixels no device holds."""
    before: set[tuple[str, int]] = field(default_factory=set)
    after: set[tuple[str, int]] = field(default_factory=set)
    """The findings that the frames showed and show, by bridge and number."""

    def __str__(self) -> str:
        if not self.frames:
            return "no stored frame has an older model"
        gone, new = len(self.before - self.after), len(self.after - self.before)
        said = [f"rescored {count(self.frames, 'frame')}: {count(new, 'finding')} came, and {gone:,} went"]
        said += [f"devices are asked for more pixels of {count(self.asking, 'frame')}"] * bool(self.asking)
        if self.lacking:
            names = ", ".join(map(one_line, self.lacking[:_NAMED]))
            more = f", and {len(self.lacking) - _NAMED:,} more that the bridges' pages list" * (
                len(self.lacking) > _NAMED
            )
            said.append(f"new cracks are unverified until these photos are imported again: {names}{more}")
        return "\n".join(said)


def outdated(session: Session, bridge: str | None = None) -> Select[int]:
    """The frames that can be rescored. Retention has taken the signatures of some."""
    older = select(ModelRow.id).where(ModelRow.id.not_in(registry.active_ids(session).values()))
    query = select(FrameRow.id).join(FrameDataRow).where(FrameRow.model_id.in_(older), FrameRow.derived)
    query = query.where(~FrameRow.withdrawn, FrameRow.unusable.is_(None))
    return query if bridge is None else query.where(FrameRow.bridge == bridge)


def count_outdated(session: Session, most: int) -> int:
    return session.scalars(select(func.count()).select_from(outdated(session).limit(most).subquery())).one()


def rescore(store: Store, bridge: str | None, on_progress: Callable[[str, float], None]) -> Rescored:
    """Each frame is committed by itself, so a run that is stopped can simply be started again."""
    with store.reading() as session:
        ids = session.scalars(outdated(session, bridge).order_by(FrameRow.id)).all()
    result = Rescored()
    for done, frame_id in enumerate(ids):
        on_progress("rescoring frames", done / len(ids))
        began_s = time.monotonic()
        with store.writing() as session:
            query = select(FrameRow).where(FrameRow.id.in_(outdated(session).where(FrameRow.id == frame_id)))
            row = session.scalar(query.with_for_update(key_share=True))
            if row and (model := registry.active_model(session, row.model.recipe)):
                result.before.update(_findings_in(session, row))
                _rescore(session, row, model)
                result.after.update(_findings_in(session, row))
                result.frames, result.asking = result.frames + 1, result.asking + row.provisional
                if row.unverified and not row.provisional:
                    result.lacking.append(row.name)
        time.sleep(_REST * (time.monotonic() - began_s))
    return result


def _findings_in(session: Session, row: FrameRow) -> list[tuple[str, int]]:
    query = select(FindingRow.bridge, FindingRow.number).join(SightingRow).where(SightingRow.frame_id == row.id)
    return [(each.bridge, each.number) for each in session.execute(query)]


def _rescore(session: Session, row: FrameRow, model: Model) -> None:
    """From the pixels that are here, at once: the device may never answer."""
    assert row.data
    screened = model.screen(unpack(row.data.signatures), row.grid, row.skipped)
    row.model_id, row.rescored, row.data.screened = model.id, True, screened.astype("<f4").tobytes()
    suspects, held = model.suspects(screened), {each.tile: each for each in evidence_of(session, row)}
    for tile, evidence in held.items():
        evidence.score = float(screened[tile])
        if evidence.audit and evidence.audited in (None, "waiting"):
            evidence.audited = None if tile in suspects else "waiting"
    wished = [] if row.complete else row.wanted
    row.wanted = list(dict.fromkeys([*suspects, *(tile for tile in row.wanted if tile in held or tile in wished)]))
    derive_anew(session, row)
    lacking = [tile for tile in row.wanted if tile not in held]
    if not row.device or session.get_one(DeviceRow, row.device).revoked_at:
        row.gone = lacking
    row.provisional = bool(set(lacking).difference(row.gone))
    row.gone, row.complete = [tile for tile in lacking if tile in row.gone], not row.provisional
