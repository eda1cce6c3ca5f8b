"""Models, and the queue of long work."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from spanwatch_cloud.store.tables.base import Row, now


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
    """import, retrain or rescore."""
    by: Mapped[str]
    bridge: Mapped[str | None]
    subject: Mapped[str | None]
    """What it works on: for an import, the upload's id."""
    state: Mapped[str] = mapped_column(index=True, default="queued")
    """queued, running, done, cancelled or failed."""
    message: Mapped[str]
    """What it is doing, or how it ended."""
    progress: Mapped[float] = mapped_column(default=0)
    attempts: Mapped[int] = mapped_column(BigInteger, default=0)
    last_verdict: Mapped[int] = mapped_column(default=0)
    """When it was asked for. A schedule waits for a later one."""
    asked_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
