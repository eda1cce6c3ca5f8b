"""What an admin chooses for the whole installation. It is in the database, so every worker follows at once."""

from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy.orm import Session

from spanwatch_cloud.store.database import site


class Preferences(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    timezone: str | None = None
    """For cameras' clocks that name none."""

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None


def preferences(session: Session) -> Preferences:
    return msgspec.convert(site(session).preferences, Preferences)
