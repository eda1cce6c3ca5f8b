"""Ask for long work, cancel it and resume it. `operations.jobs` does it."""

from datetime import timedelta

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.queries.jobs import MODEL_KINDS, RESUMABLE, UNFINISHED
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import EntryRow, JobRow, UploadFileRow, now
from spanwatch_shared.errors import SpanwatchError

SCHEDULE = Person("the schedule", "admin")
WAITING = "waiting for the server"


def ask_for(session: Session, by: Person, kind: str) -> None:
    """Queue a retraining or a rescoring."""
    by.require("admin")
    _require_no_model_job(session)
    session.add(JobRow(kind=kind, by=by.name, message=WAITING, last_verdict=_last_verdict(session)))
    record(session, by, f"asked to {kind}")


def cancel(session: Session, by: Person, job_id: int) -> None:
    """Stop a job. What it has done stays done, and an upload's other files stay on disk."""
    job = lock_job(session, by, job_id, UNFINISHED)
    job.state, job.message = "cancelled", f"cancelled by {by.name}"
    # Or the files in hand would be taken for ones that crash the importer.
    session.execute(update(UploadFileRow).where(UploadFileRow.upload_id == job.subject).values(attempts=0))
    record(session, by, f"cancelled job {job.id} ({job.kind})")


def resume(session: Session, by: Person, job_id: int) -> None:
    """Queue a cancelled or failed job again."""
    if (job := lock_job(session, by, job_id, RESUMABLE)).kind in MODEL_KINDS:
        _require_no_model_job(session)
    job.state, job.message, job.attempts = "queued", WAITING, 0
    record(session, by, f"resumed job {job.id} ({job.kind})")


def lock_job(session: Session, by: Person, job_id: int, states: tuple[str, ...]) -> JobRow:
    """Lock a job that this person may change, and that is in one of these states."""
    by.require("reviewer")
    if not (job := session.get(JobRow, job_id, with_for_update=True) if 0 < job_id < 2**62 else None):
        raise SpanwatchError(f"there is no job {job_id}; see `spanwatch job list`")
    if job.kind in MODEL_KINDS:
        by.require("admin")
    if job.state not in states:
        raise SpanwatchError(f"job {job.id} is {job.state}, not {' or '.join(states)}")
    return job


def retraining_is_due(session: Session) -> bool:
    """Tell whether the schedule's time has passed, there are new verdicts, and no model job is unfinished."""
    if not (days := preferences(session).retrain_every_days) or _model_job(session):
        return False
    last = session.scalar(select(JobRow).where(JobRow.kind == "retrain").order_by(JobRow.id.desc()).limit(1))
    if last and now() - last.asked_at < timedelta(days=days):
        return False
    return _last_verdict(session) > (last.last_verdict if last and last.state == "done" else 0)


def _model_job(session: Session) -> JobRow | None:
    return session.scalar(select(JobRow).where(JobRow.kind.in_(MODEL_KINDS), JobRow.state.in_(UNFINISHED)))


def _require_no_model_job(session: Session) -> None:
    if job := _model_job(session):
        raise SpanwatchError(f"wait until the {job.kind} that {job.by} asked for has ended")


def _last_verdict(session: Session) -> int:
    return session.scalar(select(func.max(EntryRow.id))) or 0
