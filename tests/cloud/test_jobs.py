"""The job queue, with real keepers and processes."""

import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from spanwatch_cloud.actions import jobs, uploads
from spanwatch_cloud.actions.people import OPERATOR, NotAllowedError, Person
from spanwatch_cloud.operations import jobs as queue
from spanwatch_cloud.queries.jobs import list_jobs
from spanwatch_cloud.queries.uploads import latest_uploads
from spanwatch_cloud.store import database
from tests.support.photos import jpeg
from tests.support.services import wait_for
from tests.support.uploads import import_waiting, send


@pytest.fixture
def make_keeper(monkeypatch):
    monkeypatch.setattr(queue, "_LOOK_EVERY_S", 0)
    keepers = []

    def make(site, store):
        keepers.append(queue.JobKeeper(site.folder, store, list(queue.LANES)))
        return keepers[-1]

    yield make
    for keeper in keepers:
        keeper.stop()


def processes():
    """Those that do a job for a keeper of this test."""
    ids = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    lines = {int(pid): Path(f"/proc/{pid}/cmdline").read_text() for pid in ids}
    return [pid for pid, line in lines.items() if queue.__name__ in line]


def kill_the_process():
    (pid,) = wait_for(processes)
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)


def do(store, action, *arguments, by=OPERATOR):
    with store.writing() as session:
        return action(session, by, *arguments)


def states(store):
    with store.reading() as session:
        return {job.id: job.state for job in list_jobs(session)}


def files(store):
    with store.reading() as session:
        return latest_uploads(session, 1)[0].states


def flight(number):
    return {f"p{seed}.jpg": jpeg(seed, 0) for seed in range(number)}


def test_upload_survives_a_kill_and_a_cancel_and_is_imported_once(site, site_store, make_keeper):
    keeper = make_keeper(site, site_store)
    wanted, _ = send(site, site_store, flight(7), cut_after=6)
    keeper.step()
    kill_the_process()
    wait_for(lambda: keeper.step() or files(site_store)["stored"])
    site.run("job", "cancel", 1)
    keeper.step()
    assert (processes(), states(site_store)) == ([], {1: "cancelled"})
    assert len(list(site.folder.uploads.iterdir())) >= files(site_store)["queued"]

    with site_store.writing() as session:
        row = uploads.expected_file(session, OPERATOR, wanted[-1][0])
        uploads.path_of(site.folder, row).write_bytes(jpeg(6, 0))
        row.state = "queued"
    keeper.step()
    assert processes() == [], "a file that arrives does not undo the cancel"
    site.run("job", "resume", 1)
    wait_for(lambda: keeper.step() or states(site_store) == {1: "done"})
    assert set(files(site_store)) <= {"stored", "known"}
    assert (site.status()["frames"], list(site.folder.uploads.iterdir())) == (7, [])
    assert [(job["kind"], job["progress"]) for job in site.json("job", "list", "--json")] == [("import", 1)]


def test_two_keepers_run_a_job_once_and_give_up_on_one_that_keeps_dying(any_site, store, make_keeper):
    keepers = [make_keeper(any_site, store) for _ in range(2)]
    do(store, jobs.ask_for, "rescore")
    with store.writing() as session:
        session.execute(text("UPDATE jobs SET state = 'running'"))  # as a keeper that was killed leaves it
    for _ in range(4):
        for keeper in keepers:
            keeper.step()
        assert states(store) == {1: "running"}
        kill_the_process()
    keepers[0].step()
    assert "cut short 4 times" in any_site.run("job", "list").stdout
    any_site.run("job", "resume", 1)
    keepers[0].step()
    keepers[0].stop()
    assert (processes(), states(store)) == ([], {1: "queued"})
    send(any_site, store, flight(1))
    keepers[1].step()
    assert states(store) == {1: "running", 2: "running"}, "an upload waits for no model"


def test_roles_and_states_are_checked_and_only_a_discard_deletes(any_site, store):
    send(any_site, store, flight(2))
    do(store, jobs.ask_for, "retrain")
    viewer, reviewer = Person("vi", "viewer"), Person("ann", "reviewer")
    for action in (jobs.cancel, jobs.resume):
        for job_id, by in ((1, viewer), (2, reviewer)):
            with pytest.raises(NotAllowedError):
                do(store, action, job_id, by=by)
    assert "is queued, not cancelled or failed" in any_site.run("job", "discard", 1, status=1).stderr
    assert "there is no job" in any_site.run("job", "cancel", 2**70, status=1).stderr
    do(store, jobs.cancel, 1, by=reviewer)
    with pytest.raises(NotAllowedError):
        do(store, uploads.discard_rest, any_site.folder, 1, by=viewer)
    assert len(list(any_site.folder.uploads.iterdir())) == 2
    any_site.run("bridge", "remove", "B1", status=1)
    assert "discarded 2 files" in any_site.run("job", "discard", 1).stdout
    assert list(any_site.folder.uploads.iterdir()) == []
    any_site.run("bridge", "remove", "B1")
    assert states(store) == {2: "queued"}


def test_restored_upload_whose_files_are_gone_lists_them_as_not_inspected(site, site_store, tmp_path):
    send(site, site_store, flight(1))
    site.run("backup", tmp_path / "b.zip")
    site.run("job", "cancel", 1)
    site.run("job", "discard", 1)
    site.run("restore", tmp_path / "b.zip")
    assert states(site_store) == {1: "queued"}
    import_waiting(site, site_store)
    assert files(site_store) == {"failed": 1}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_migration_keeps_the_jobs_and_makes_one_of_each_upload(kind, request, tmp_path):
    if kind == "sqlite":
        url = database.sqlite_url(tmp_path / "old.sqlite")
    else:
        url = database.postgres_url(request.getfixturevalue("postgres").new_database())
    config = Config()
    config.set_main_option("script_location", str(database.MIGRATIONS))
    with closing(database.Store(url)) as store:
        with store.engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "0004")
            for statement in (
                "bridges (id, name, facts, numbered, findings, growing, to_review, search, rank) "
                "VALUES ('B1', '', '{}', 0, 0, 0, 0, '', 0)",
                'jobs (kind, "by", state, said, share, last_verdict, asked_at) '
                "VALUES ('retrain', 'ann', 'running', 'fitting', 0.5, 3, '2026-05-01 09:00:00')",
                'uploads (id, bridge, caption, place, "by", began_at) '
                "VALUES ('u', 'B1', '{}', '{}', '', '2026-05-01 10:00:00'), "
                "('v', 'B1', '{}', '{}', '', '2026-05-01 11:00:00')",
                "upload_files (upload_id, path, state, attempts) "
                "VALUES ('u', 'a.jpg', 'stored', 1), ('v', 'a.jpg', 'queued', 0)",
            ):
                connection.execute(text(f"INSERT INTO {statement}"))
        store.migrate()
        with store.reading() as session:
            assert [(job.id, job.kind, job.bridge, job.state, job.progress) for job in list_jobs(session)] == [
                (3, "import", "B1", "queued", 0),
                (1, "retrain", None, "running", 0.5),
                (2, "import", "B1", "done", 1),
            ]
