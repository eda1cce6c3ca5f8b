"""Read the job queue."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import JobRow

UNFINISHED, RESUMABLE = ("queued", "running"), ("cancelled", "failed")
MODEL_KINDS = ("retrain", "rescore")


@dataclass(frozen=True)
class Job:
    id: int
    kind: str
    bridge: str | None
    by: str
    asked_at: datetime
    state: str
    progress: float
    message: str


def job_of(row: JobRow) -> Job:
    return Job(row.id, row.kind, row.bridge, row.by, row.asked_at, row.state, row.progress, row.message)


def list_jobs(session: Session, *kinds: str, most: int | None = None) -> list[Job]:
    """List the jobs, or those of some kinds: the unfinished ones, then the newest."""
    query = select(JobRow).order_by(JobRow.state.not_in(UNFINISHED), JobRow.id.desc()).limit(most)
    return list(map(job_of, session.scalars(query.where(JobRow.kind.in_(kinds)) if kinds else query)))
