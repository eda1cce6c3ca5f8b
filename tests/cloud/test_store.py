"""Schema, backup, restore and retention, on both databases."""

from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import select, text, update

from spanwatch_cloud.ingest import frames
from spanwatch_cloud.operations.retention import prune
from spanwatch_cloud.store.tables import EvidenceRow, FrameDataRow, FrameRow, Row, now
from spanwatch_shared.protocol.messages import Evidence, Heartbeat, Loss
from tests.support.photos import frame, write_photos

BEAT = Heartbeat(version="1", recipe="r")


def test_migration_makes_exactly_the_tables(store):
    with store.reading() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Row.metadata) == []


def test_command_that_only_reads_does_not_wait_for_a_writer(store, any_site):
    with store.writing(alone=True):
        assert any_site.findings() == []


def test_database_of_a_newer_release_is_refused(store, any_site):
    with store.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "newer spanwatch" in any_site.run("status", status=1).stderr


def test_restore_goes_back_changes_the_epoch_and_keeps_who_may_connect(send, any_site, tmp_path):
    send.deliver(0)
    any_site.run("backup", tmp_path / "b.zip")
    findings, epoch = any_site.findings(), send(BEAT).epoch
    later = send.deliver(1)
    everything = any_site.findings()
    any_site.run("device", "revoke", "other")
    any_site.add_device("newer")

    any_site.run("restore", tmp_path / "b.zip")
    assert any_site.findings() == findings
    assert send(BEAT).epoch != epoch
    assert send(BEAT, "other").revoked
    assert send(Evidence(key=later.key)).kind == "unknown"
    send.deliver(2, device="newer")
    any_site.run("restore", next(any_site.folder.path.glob("before-restore-*.zip")))
    assert any_site.findings() == everything
    assert (tmp_path / "b.zip").stat().st_mode & 0o077 == 0


def test_backup_moves_a_site_to_a_new_machine_and_database(send, any_site, make_site, postgres, tmp_path):
    send.deliver()
    any_site.set_up_tls().run("backup", tmp_path / "b.zip")
    for new in (make_site(), make_site(database_url=postgres.new_database())):
        own_database = new.folder.settings().database_url
        assert "drone, other" in new.run("restore", tmp_path / "b.zip").stdout
        assert new.findings() == any_site.findings()
        assert new.folder.settings() == replace(any_site.folder.settings(), database_url=own_database)
        assert (new.folder.tls / "ca.key").read_bytes() == (any_site.folder.tls / "ca.key").read_bytes()


@pytest.mark.parametrize("spoil", [lambda b: b[:-999], lambda b: b[:9000] + b"?" * 99 + b[9099:], lambda b: b""])
def test_damaged_backup_changes_nothing(send, any_site, tmp_path, spoil):
    any_site.run("backup", path := tmp_path / "b.zip")
    path.write_bytes(spoil(path.read_bytes()))
    send.deliver()
    assert "b.zip: not a whole spanwatch backup" in any_site.run("restore", path, status=1).stderr
    assert any_site.status()["frames"] == 1


def test_what_a_restore_removes_stays_counted_until_it_comes_again(send, any_site, tmp_path):
    send.deliver(0)
    any_site.run("backup", tmp_path / "b.zip")
    send.deliver(1)
    send(replace(BEAT, losses=(Loss(bytes(32), "lost.jpg", "frame-damaged"),)))
    any_site.run("restore", tmp_path / "b.zip")
    assert any_site.json("device", "list", "--json")[0]["given_up"] == {"frame-damaged": 1, "restored-over": 1}
    send.deliver(1)
    assert any_site.status()["given_up"] == 1


@pytest.mark.parametrize("start", [0, 200_000], ids=["header", "middle"])
def test_restore_puts_a_damaged_database_aside(site, tmp_path, start):
    site.run("import", write_photos(tmp_path / "card", [0]), "--bridge", "B1")
    findings = site.findings()
    site.run("backup", tmp_path / "b.zip")
    with site.folder.database_file.open("r+b") as file:
        file.seek(start)
        file.write(b"?" * 300_000)
    assert "damaged-" in site.run("restore", tmp_path / "b.zip").stdout
    assert site.findings() == findings


def test_backup_replaces_only_its_own_kind_and_restore_keeps_even_a_bare_inventory(site, make_site, tmp_path):
    photo = write_photos(tmp_path, [0]) / "p0.jpg"
    site.run("backup", photo, status=1)
    for _ in range(2):
        site.run("backup", tmp_path / "b.zip")
    make_site().run("backup", tmp_path / "b.zip", status=1)
    assert "before-restore" in site.run("restore", tmp_path / "b.zip").stdout


def test_retention_keeps_findings_audits_and_unfinished_frames(send, store, any_site, monkeypatch):
    monkeypatch.setattr(
        frames, "audit_tiles", lambda _sha256, tiles, suspects: [min(set(range(tiles)) - set(suspects))]
    )
    send.deliver(0)
    plain = send.deliver(1, cracks=0)
    send(frame(2))
    findings = any_site.findings()
    assert prune(store, 30) == 0
    with store.writing() as session:
        session.execute(update(FrameRow).values(received_at=now() - timedelta(days=31)))
    assert (prune(store, 30), prune(store, 30)) == (1, 0)
    with store.reading() as session:
        assert sorted(session.scalars(select(FrameRow.name).join(FrameDataRow))) == ["p0.jpg", "p2.jpg"]
        (audit,) = session.scalars(select(EvidenceRow).join(FrameRow).where(FrameRow.name == "p1.jpg"))
    assert audit.signature == plain.signatures[112 * audit.tile :][:112]
    assert (any_site.findings(), any_site.status()["frames"], send(plain).kind) == (findings, 3, "complete")
