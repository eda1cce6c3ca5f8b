"""What any later migration can rely on, shown with throw-away ones on a filled database."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, delete, select
from sqlalchemy.exc import IntegrityError

from spanwatch_cloud.store import database
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import BridgeRow
from spanwatch_shared.errors import SpanwatchError

SCRIPT = """
import os, signal
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{head}"

def upgrade():
    for table in ("frames", "sightings", "findings"):
        with op.batch_alter_table(table) as batch:
            batch.create_check_constraint("ck_" + table, "id IS NOT NULL")  # SQLite must rebuild the table for this
    {last_step}
"""
UPGRADE = """
import sys
from pathlib import Path
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import database

database.MIGRATIONS = Path(sys.argv[1])
database.open_store(DataFolder(Path(sys.argv[2])))
"""


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    shipped = database.MIGRATIONS

    def add(last_step="pass"):
        folder = tmp_path / f"migrations {len(last_step)}"
        shutil.copytree(shipped, folder)
        script = SCRIPT.format(head=ScriptDirectory(shipped).get_current_head(), last_step=last_step)
        (folder / "versions/9999_throwaway.py").write_text(script)
        monkeypatch.setattr(database, "MIGRATIONS", folder)
        return folder

    return add


def content(store):
    with store.reading() as session:
        (found := MetaData()).reflect(session.connection())
        return {name: sorted(map(repr, session.execute(select(table)))) for name, table in found.tables.items()}


def test_interrupted_upgrade_changes_nothing_and_the_next_keeps_every_row(send, store, any_site, add_migration):
    send.deliver()
    before = content(store)
    assert all(before[table] for table in ("frames", "evidence", "sightings", "findings"))

    killed = add_migration("op.execute('DELETE FROM evidence'); os.kill(os.getpid(), signal.SIGKILL)")
    assert subprocess.run([sys.executable, "-c", UPGRADE, killed, any_site.folder.path]).returncode == -signal.SIGKILL
    assert content(store) == before

    add_migration()
    with closing(open_store(any_site.folder)) as upgraded:
        with pytest.raises(IntegrityError), upgraded.writing() as session:
            session.execute(delete(BridgeRow))  # foreign keys are enforced again
        assert content(upgraded) == before | {"alembic_version": ["('9999',)"]}


def test_backup_from_before_a_rebuild_restores(send, any_site, add_migration, tmp_path):
    send.deliver()
    findings = any_site.findings()
    any_site.run("backup", tmp_path / "b.zip")
    send.deliver(1)
    add_migration()
    any_site.run("restore", tmp_path / "b.zip")
    assert any_site.findings() == findings


def test_upgrade_that_would_orphan_rows_is_rolled_back(drone, site, site_store, add_migration):
    drone.deliver()
    before = content(site_store)
    add_migration("op.execute('DELETE FROM frames')")
    with pytest.raises(SpanwatchError, match=r"would break references .*from sightings to frames"):
        site_store.migrate()
    assert content(site_store) == before
