"""How the models are doing."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from spanwatch_cloud.assessment.comparison import ModelComparison
from spanwatch_cloud.findings.standing import JUDGEMENTS, in_force
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.tables import DeviceRow, EntryRow, ModelRow
from spanwatch_cloud.vision.drift import DRIFTED_FROM
from spanwatch_cloud.vision.model import Card

_RECENT_VERDICTS = 2000


@dataclass(frozen=True)
class Version:
    id: str
    recipe: str
    source: str
    """shipped, trained or retrained."""
    active: bool
    added_at: datetime
    promoted_at: datetime | None
    promoted_by: str | None
    tiles: dict[str, int]
    trial: ModelComparison | None

    @property
    def state(self) -> str:
        if self.active:
            return "active"
        if self.trial and not self.promoted_at:
            return "not promoted" if self.trial.objection else "won, not in use"
        return "earlier"

    @property
    def data(self) -> str:
        return self.trial.data if self.trial else f"{sum(self.tiles.values()):,} labelled tiles"


def versions(session: Session, most: int | None = None) -> list[Version]:
    """The active ones, then the newest."""
    active = list(registry.active_ids(session).values())
    query = select(ModelRow).options(undefer(ModelRow.card))
    query = query.order_by(ModelRow.id.not_in(active), ModelRow.added_at.desc(), ModelRow.id).limit(most)
    return [
        Version(
            row.id,
            row.recipe,
            "shipped" if row.shipped else "retrained" if card.base else "trained",
            row.id in active,
            row.added_at,
            row.chosen_at,
            row.chosen_by,
            card.tiles,
            msgspec.convert(row.trial, ModelComparison) if row.trial else None,
        )
        for row in session.scalars(query)
        for card in [msgspec.json.decode(row.card, type=Card)]
    ]


def confirmed_of_judged(session: Session, model_id: str) -> tuple[int, int]:
    """Among the latest verdicts on that model's findings. One that is unsure, replaced or undone does not count."""
    own = select(EntryRow).where(EntryRow.model_id == model_id).order_by(EntryRow.id.desc())
    own = own.where(EntryRow.kind.in_((*JUDGEMENTS, "undo")))
    verdicts = session.scalars(own.limit(_RECENT_VERDICTS)).all()[::-1]
    kinds = [each.kind for each in in_force(verdicts, "crack", "repaired", "not-crack") if not each.on_tile]
    return len(kinds) - kinds.count("not-crack"), len(kinds)


def drifting_devices(session: Session, most: int = 50) -> list[DeviceRow]:
    query = select(DeviceRow).where(DeviceRow.strange_share >= DRIFTED_FROM, DeviceRow.revoked_at.is_(None))
    return list(session.scalars(query.order_by(DeviceRow.strange_share.desc()).limit(most)))


def drift_warning(device: DeviceRow) -> str:
    return (
        f"{device.name}: {device.strange_share:.0%} of the tiles in its latest photos are unlike any that its model "
        "knows, so cracks may be missed there. Check its camera, review its findings, and retrain."
    )
