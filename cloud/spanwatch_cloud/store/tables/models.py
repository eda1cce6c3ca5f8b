"""Models, and the long work that is done with them."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from spanwatch_cloud.store.tables.base import Row


class ModelRow(Row):
    __tablename__ = "models"
    id: Mapped[str] = mapped_column(primary_key=True)
    recipe: Mapped[str]
    shipped: Mapped[bool]
    added_at: Mapped[datetime]
    chosen_at: Mapped[datetime | None]
    chosen_by: Mapped[str | None]
    trial: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """How a retrained one did against the model that was then active."""
    crack_hash: Mapped[bytes] = mapped_column(deferred=True)
    screen: Mapped[bytes] = mapped_column(deferred=True)
    verifier: Mapped[bytes] = mapped_column(deferred=True)
    card: Mapped[bytes] = mapped_column(deferred=True)
    base: Mapped[bytes] = mapped_column(deferred=True)


class JobRow(Row):
    __tablename__ = "jobs"
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    """retrain or rescore."""
    by: Mapped[str]
    state: Mapped[str] = mapped_column(index=True)
    """queued, running, done or failed."""
    said: Mapped[str]
    """What it is doing, or how it ended."""
    share: Mapped[float] = mapped_column(default=0)
    last_verdict: Mapped[int]
    """When it was asked for. A schedule waits for a later one."""
    asked_at: Mapped[datetime]
