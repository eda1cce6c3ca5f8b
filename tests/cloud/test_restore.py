"""What a restore must not lift or lose: masks, revocations, people's entries and original photos."""

import zipfile
from contextlib import closing

import pytest
from msgspec.structs import replace

from spanwatch_cloud.actions.views import read_mask
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import now
from spanwatch_edge.views import Views
from spanwatch_shared.protocol.messages import BY_POSITION, Heartbeat, Unchanged, ViewKey, ViewReport
from spanwatch_shared.protocol.views import ViewSettings
from tests.cloud.conftest import Sender
from tests.support.photos import frame, write_photos

TOP, LEFT, FOOT = "0,0,100,10", "0,0,10,100", "0,90,100,100"
VIEW = ViewKey("B1", "pier")
BEAT = Heartbeat(version="1", recipe="r", backlog=0)


def masks(*boxes):
    return set(map(read_mask, boxes))


def mask(site, *boxes, clear=False):
    options = [word for box in boxes for word in ("--mask", box)] + (["--clear", "masks"] if clear else [])
    site.run("view", "set", "pier", "--bridge", "B1", *options)


def stored_masks(site):
    return {tuple(map(tuple, each)) for view in site.json("view", "list", "--json") for each in view["masks"]}


def lose_database(site):
    for file in site.folder.path.glob("spanwatch.sqlite*"):
        file.unlink()


def exchange(site, message):
    with closing(open_store(site.folder)) as store:
        return Sender(store)(message)


def call(site, views, key=VIEW):
    """Heartbeats, as an agent sends them, until it has no news. Returns the masks that it then holds."""
    views.use(key)
    for _ in range(4):
        asked = views.reports()
        views.brief(asked, exchange(site, replace(BEAT, views=asked, keeps_masks=True)))
        if views.reports() == asked:
            return set(views.settings(key).masks)
    raise AssertionError("its heartbeats never settle")


def call_with_digest(site, held):
    """The heartbeat of an agent that takes whatever settings it is sent."""
    return dict(exchange(site, replace(BEAT, views=(ViewReport(VIEW, held.digest),))).views).get(VIEW, held)


def test_restore_keeps_newer_masks_removals_and_aims(any_site, tmp_path):
    any_site.add_device()
    mask(any_site, TOP, FOOT)
    any_site.run("view", "set", "pier", "--bridge", "B1", "--mm-per-px", 0.2)
    any_site.run("backup", tmp_path / "b.zip")
    call(any_site, offline := Views(tmp_path / "views"))
    mask(any_site, TOP, LEFT, clear=True)
    any_site.run("view", "set", "pier", "--bridge", "B1", "--reaimed")
    any_site.run("bridge", "add", "newer")
    any_site.run("view", "set", "deck", "--bridge", "newer", "--mask", "5,5,9,9")
    any_site.run("restore", tmp_path / "b.zip")
    assert stored_masks(any_site) == masks(TOP, LEFT, "5,5,9,9")
    assert call(any_site, offline) == masks(TOP, LEFT)
    assert (offline.settings(VIEW).aim, offline.settings(VIEW).mm_per_px) == (1, None)


@pytest.mark.parametrize("key", [VIEW, ViewKey(BY_POSITION, "pier")])
def test_device_gives_back_the_masks_of_a_lost_database(site, make_site, tmp_path, key):
    site.add_device()
    mask(site, LEFT)
    mask(site, TOP, clear=True)
    site.run("backup", tmp_path / "b.zip")
    mask(site, LEFT)  # which the backup knows as removed
    call(site, views := Views(tmp_path / "views"), key)
    lose_database(site)
    site.run("restore", tmp_path / "b.zip")
    (anew := make_site()).add_device()
    for each in (site, anew):
        assert call(each, views, key) == stored_masks(each) == masks(TOP, LEFT)
        assert "pending" not in each.run("device", "list").stdout
    mask(anew, TOP, clear=True)
    assert call(anew, views, key) == masks(TOP)


def test_masks_of_a_bridge_that_is_not_the_devices_stay_on_it_and_change_nothing(site, tmp_path):
    site.add_device()
    site.run("bridge", "add", "B2")
    views, key = Views(tmp_path), ViewKey("B2", "pier")
    views.memory(key).settings = ViewSettings(masks=(read_mask(TOP),))
    assert (call(site, views, key), stored_masks(site)) == (masks(TOP), set())


def test_agent_that_reports_only_a_digest_is_never_sent_settings_that_lack_its_masks(any_site):
    any_site.add_device()
    mask(any_site, TOP)
    held = ViewSettings(masks=(read_mask(LEFT),), every_s=30.0)
    assert call_with_digest(any_site, held) == held
    picture = replace(frame(cracks=0, view="pier"), masks=held.masks)
    assert exchange(any_site, picture).kind == "later", "it lacks the server's mask"
    held = call_with_digest(any_site, held)
    assert set(held.masks) == stored_masks(any_site) == masks(TOP, LEFT)
    assert exchange(any_site, replace(picture, masks=held.masks)).kind in ("wanted", "complete")
    mask(any_site, TOP, clear=True)
    assert set(call_with_digest(any_site, held).masks) == masks(TOP)
    assert exchange(any_site, Unchanged(key=picture.key, at=now())).kind != "unknown"
    call_with_digest(any_site, replace(held, every_s=7.0))
    assert exchange(any_site, Unchanged(key=picture.key, at=now())).kind == "unknown", "so that it sends a frame"


def test_revocations_outlast_the_database(site, tmp_path):
    for name in ("drone", "again"):
        site.add_device(name)
    site.run("device", "revoke", "again")
    site.add_device("again")
    site.run("user", "add", "ana", "--role", "admin")
    site.run("token", "add", "gis")
    site.run("backup", tmp_path / "b.zip")
    for command in ("device revoke drone", "user remove ana", "token revoke gis"):
        site.run(*command.split())
    lose_database(site)
    assert "cannot be listed" in site.run("restore", tmp_path / "b.zip").stdout
    assert {each["name"]: each["revoked"] for each in site.json("device", "list", "--json")} == {
        "again": False,
        "drone": True,
    }
    assert ("ana" in site.run("user", "list").stdout, "gis" in site.run("token", "list").stdout) == (False, False)


@pytest.mark.parametrize("damaged", [False, True])
def test_restore_lists_the_entries_that_it_set_aside(site, site_store, act, tmp_path, damaged):
    site.run("import", write_photos(tmp_path / "card", [0]), "--bridge", "B1")
    (finding,) = site.findings()
    act("add_note", finding["id"], "in the backup")
    site.run("backup", tmp_path / "b.zip")
    for action, said in (("record_verdict", "crack"), ("rate", 4), ("read_gauge", 0.4), ("add_note", "wet\nand rusty")):
        act(action, finding["id"], said)
    mask(site, TOP)
    if damaged:
        with site_store.reading() as session:
            ask = session.connection().exec_driver_sql
            page = ask("SELECT rootpage FROM sqlite_master WHERE name = 'evidence'").scalar()
            page_bytes = ask("PRAGMA page_size").scalar()
        site_store.close()
        with site.folder.database_file.open("r+b") as file:
            file.seek((page - 1) * page_bytes)
            file.write(b"?" * page_bytes)
    said = site.run("restore", tmp_path / "b.zip").stdout
    (listing,) = site.folder.path.glob("damaged-*.txt" if damaged else "before-restore-*.txt")
    assert ("set aside: 4" in said, str(listing) in said, stored_masks(site)) == (True, True, masks(TOP))
    for text in (said, listing.read_text()):
        assert f"operator: bridge B1, finding 1 ({finding['id']}), photo p0.jpg: rated state 4" in text
        assert ("0.40 mm" in text, "wet and rusty" in text, "in the backup" in text) == (True, True, False)


def write_originals(site, **contents):
    for name, content in contents.items():
        (path := site.folder.originals / name[0] / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def test_backup_holds_the_originals_and_a_restore_adds_those_that_are_missing(site, make_site, tmp_path):
    write_originals(site, aa=b"one" * 999, bb=b"two" * 999, cc=b"three")
    (site.folder.originals / "pruned").symlink_to("nothing")  # it is listed, and gone when it is opened
    site.run("backup", path := tmp_path / "b.zip")
    write_originals(new := make_site(), cc=b"three", dd=b"newer")
    path.write_bytes(path.read_bytes().replace(b"twotwo", b"??????", 1))
    result = new.run("restore", path, status=1)
    assert ("added 1 original photo" in result.stdout, "originals/b/bb is damaged" in result.stderr) == (True, True)
    files = {each.name: each for each in new.folder.originals.rglob("*") if each.is_file()}
    assert (sorted(files), files["aa"].read_bytes()) == (["aa", "cc", "dd"], b"one" * 999)
    assert [each.stat().st_mode & 0o077 for each in (files["aa"], files["aa"].parent)] == [0, 0]
    with zipfile.ZipFile(next(new.folder.path.glob("before-restore-*.zip"))) as undo:
        assert not [name for name in undo.namelist() if name.startswith("originals")]


@pytest.mark.parametrize("name", ["originals/../settings.toml", "originals//x"])
def test_backup_with_an_unsafe_path_changes_nothing(site, tmp_path, name):
    site.run("backup", path := tmp_path / "b.zip")
    with zipfile.ZipFile(path, "a") as zipped:
        zipped.writestr(name, "x")
    site.run("bridge", "add", "B2")
    assert "not a safe path" in site.run("restore", path, status=1).stderr
    assert site.status()["bridges"] == 2
