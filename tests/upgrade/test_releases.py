"""What people stored with a released commit is whole today, and that commit's agent still delivers."""

from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import MetaData, Table, select

from spanwatch_cloud.actions import signing_in
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store, database_url, open_store
from spanwatch_cloud.store.tables import Row
from tests.cloud.survey import add, photo
from tests.support.photos import write_photos

STORED = {
    "site": "id",
    "bridges": "id name latitude longitude",
    "frames": "id bridge name sha256 device withdrawn mm_per_px material captured_at",
    "frame_data": "frame_id signatures overview",
    "evidence": "frame_id tile jpeg",
    "findings": "id bridge number",
    "verdicts": "id frame_id tiles kind value text settles by at",
    "alerts": "id kind raised_at acknowledged_by",
    "addresses": "target",
    "users": "name role password_hash",
    "api_tokens": "name sha256",
    "devices": "name password_hash revoked_at",
    "grants": "device bridge",
    "views": "bridge name masks mm_per_px",
    "models": "id crack_hash screen verifier card base",
    "acts": "by at what",
}
"""By table, the columns that an upgrade must keep. It may add rows and columns, and work out the rest anew."""
SHOWN = ("bridge", "photos", "sightings", "standing", "rated_state", "gauge_mm", "verdict_by")


def stored(folder):
    """Read the rows as they are, without upgrading them."""
    rows = {}
    with closing(Store(database_url(folder))) as store, store.reading() as session:
        for name, columns in STORED.items():
            table = Table(name, MetaData(), autoload_with=session.connection(), resolve_fks=False)
            rows[name] = [tuple(row) for row in session.execute(select(table.c[*columns.split()]))]
    return rows


def assert_findings_are_kept(site, release):
    today = {each["id"]: each for each in site.findings()}
    for finding in release.facts["findings"]:
        shown = {key: finding[key] for key in SHOWN if finding[key] is not None}
        assert {key: today[finding["id"]][key] for key in shown} == shown
        if width_mm := finding["measured_width_mm"]:
            assert today[finding["id"]]["measured_width_mm"] == pytest.approx(width_mm, rel=0.05)
            assert all(each["width_at"] for each in today[finding["id"]]["seen"] if each["trace"]), "measured again"


def assert_whole(site, release):
    assert_findings_are_kept(site, release)
    assert len(site.findings()) == len(release.facts["findings"])
    after = stored(site.folder)
    for table, rows in stored(DataFolder(release.installation / "data")).items():
        lost = [row[0] for row in rows if row not in after[table]]
        assert (table, bool(rows), lost) == (table, True, [])
    assert [each["id"] for each in site.json("model", "list", "--json") if each["active"]] == [release.facts["model"]]
    with closing(open_store(site.folder)) as store:
        assert signing_in.sign_in_by_password(store, *release.facts["login"], "127.0.0.1")
        with store.reading() as session:
            assert signing_in.is_api_token(session, release.facts["token"])
            assert compare_metadata(MigrationContext.configure(session.connection()), Row.metadata) == []
    assert " in" in site.run("finding", "list", "--bridge", "B1").stdout


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_installation_opens_whole_and_work_goes_on(release, old_site, database, request):
    site = old_site
    if database == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        site.folder.save(replace(site.folder.settings(), database_url=url))
        site.folder.database_file.unlink()
        release.python("-m", "spanwatch_cloud", "restore", site.root / "backup.zip", "--data", site.folder.path)
    assert_whole(site, release)

    site.run("report", "B1", "--out", site.root / "report.pdf")
    known = {each["id"] for each in release.facts["findings"]}
    (new,) = (each for each in add(site, photo(20, concrete=20, width_px=3)) if each["id"] not in known)
    site.run("verdict", "crack", new["id"])
    assert_findings_are_kept(site, release)


def test_backup_restores(release, any_site):
    any_site.run("restore", release.installation / "backup.zip")
    assert_whole(any_site, release)
    assert (any_site.folder.tls / "ca.key").read_bytes() == (release.installation / "data/tls/ca.key").read_bytes()


def test_spool_is_delivered_and_the_released_agent_still_delivers(release, old_site):
    site, config = old_site, old_site.root / "drone.toml"
    site.serve("--no-dashboard")
    site.deliver(config, site.root / "card")
    card, spool = write_photos(site.root / "next card", [2]), site.root / "released spool"
    release.python("-m", "spanwatch_edge", "run", card, "--config", config, "--spool", spool, "--once", "--timeout", 90)
    delivered, status = {*release.facts["spooled"], "p2.jpg"}, site.status()
    assert (status["frames_complete"], status["frames_unverified"]) == (release.facts["frames"] + len(delivered), 0)
    assert delivered <= {name for finding in site.findings() for name in finding["photos"]}
