"""What an admin chooses for the whole installation. It is in the database, so every worker follows at once."""

from datetime import datetime
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy.orm import Session

from spanwatch_cloud.assessment.condition import Limits
from spanwatch_cloud.store.database import site


class Preferences(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    timezone: str | None = None
    """For what people read, and for cameras' clocks that name none."""
    units: Literal["mm", "in"] = "mm"
    limits: Limits = Limits()
    alert_state: Annotated[int, msgspec.Meta(ge=1, le=3)] = 3
    silent_after_h: Annotated[float, msgspec.Meta(gt=0, le=10_000)] = 25
    """More than a day, since a device that has spent its daily budget hangs up."""
    overdue_after_days: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 730
    retrain_every_days: Annotated[int, msgspec.Meta(ge=0, le=3650)] = 0
    """0 is never."""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    def day(self, time: datetime) -> str:
        return time.astimezone(self.zone).date().isoformat()


def preferences(session: Session) -> Preferences:
    return msgspec.convert(site(session).preferences, Preferences)
