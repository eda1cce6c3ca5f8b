"""`python -m …jobs DATA` does the job that waits, and ends. That gives its memory back, and spares the worker."""

import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select, update

from spanwatch_cloud.actions import jobs
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.ingest.rescoring import rescore
from spanwatch_cloud.processes.children import Child, python_module
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, StoreUnavailableError, open_store
from spanwatch_cloud.store.tables import JobRow
from spanwatch_shared.console import prepare_process
from spanwatch_shared.errors import SpanwatchError

_LOOK_EVERY_S = 1


class JobKeeper:
    """Starts the jobs that people and the schedule ask for."""

    def __init__(self, folder: DataFolder, store: Store) -> None:
        self._folder, self._store = folder, store
        self._child: Child | None = None
        self._job = 0
        self._next_look_s = 0.0

    def step(self) -> None:
        if time.monotonic() < self._next_look_s or (self._child and self._child.running):
            return
        self._next_look_s = time.monotonic() + _LOOK_EVERY_S
        with self._store.reading() as session:
            job = session.scalar(select(JobRow).where(JobRow.state.in_(jobs.UNFINISHED)).order_by(JobRow.id))
            due = not job and jobs.retraining_is_due(session)
        if due:
            with self._store.writing() as session:
                jobs.ask_for(session, jobs.SCHEDULE, "retrain")
        elif job and (job.state == "running" or job.id == self._job):
            _note(self._store, job.id, state="failed", said="it was cut short; the server's log may say why")
        elif job:
            self._job, self._child = job.id, Child("a job", python_module(__name__, self._folder.path.absolute()))

    def stop(self) -> None:
        if self._child:
            self._child.stop()


def do_next_job(store: Store) -> None:
    with store.writing() as session:
        query = select(JobRow).where(JobRow.state == "queued").order_by(JobRow.id)
        if not (job := session.scalar(query.with_for_update())):
            return
        job.state, job.said = "running", "starting"
    next_note_s = 0.0

    def on_progress(step: str, share: float) -> None:
        nonlocal next_note_s
        if time.monotonic() >= next_note_s:
            with suppress(StoreUnavailableError):
                _note(store, job.id, said=step, share=share)
            next_note_s = time.monotonic() + _LOOK_EVERY_S

    try:
        if job.kind == "rescore":
            said = str(rescore(store, None, on_progress))
        else:
            from spanwatch_cloud.retraining.retrain import retrain_all

            said = "\n".join(map(str, retrain_all(store, Person(job.by, "admin"), on_progress=on_progress)))
    except SpanwatchError as error:
        _note(store, job.id, state="failed", said=str(error))
    else:
        _note(store, job.id, state="done", said=said)


def _note(store: Store, job_id: int, **values: object) -> None:
    with store.writing() as session:
        session.execute(update(JobRow).where(JobRow.id == job_id).values(values))


if __name__ == "__main__":
    prepare_process()
    os.nice(10)
    with closing(open_store(DataFolder(Path(sys.argv[1])))) as opened:
        do_next_job(opened)
