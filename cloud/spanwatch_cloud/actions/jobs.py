"""Ask for long work. `serve` does it, one job at a time."""

from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import EntryRow, JobRow, now
from spanwatch_shared.errors import SpanwatchError

SCHEDULE = Person("the schedule", "admin")
UNFINISHED = ("queued", "running")


def latest_job(session: Session, kind: str | None = None) -> JobRow | None:
    query = select(JobRow).order_by(JobRow.id.desc()).limit(1)
    return session.scalar(query.where(JobRow.kind == kind) if kind else query)


def ask_for(session: Session, by: Person, kind: str) -> None:
    by.require("admin")
    if (job := latest_job(session)) and job.state in UNFINISHED:
        raise SpanwatchError(f"wait until the {job.kind} that {job.by} asked for has ended")
    said, last = "waiting for the server", _last_verdict(session)
    session.add(JobRow(kind=kind, by=by.name, state="queued", said=said, last_verdict=last, asked_at=now()))
    record(session, by, f"asked to {kind}")


def retraining_is_due(session: Session) -> bool:
    if not (days := preferences(session).retrain_every_days):
        return False
    last = latest_job(session, "retrain")
    if last and now() - last.asked_at < timedelta(days=days):
        return False
    return _last_verdict(session) > (last.last_verdict if last and last.state == "done" else 0)


def _last_verdict(session: Session) -> int:
    return session.scalar(select(func.max(EntryRow.id))) or 0
