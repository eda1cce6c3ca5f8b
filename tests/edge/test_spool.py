import errno
import os
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch_edge.records import DamagedError, Record, pack, unpack
from spanwatch_edge.spool import Spool, slot_of
from spanwatch_shared.errors import SpanwatchError
from tests.support.edge import record, spool_photo
from tests.support.photos import jpeg
from tests.support.strategies import damaged

PACKED = pack(record())


def bytes_on_disk(spool):
    return sum(path.stat().st_size for path in spool.folder.glob("*/*"))


def causes(spool):
    return [(loss.name, loss.cause) for loss in spool.losses.unreported()]


def test_frames_and_their_state_survive_a_restart(spool):
    first, second = spool_photo(spool, 0), spool_photo(spool, 1)
    spool.move(first, "complete")
    spool.close()
    with closing(Spool(spool.folder, 1e9)) as again:
        assert (again.slots("complete"), again.slots("waiting")) == ([first], [second])
        assert again.pixels(again.record(second)) == jpeg(1, 1)
        assert again.used_bytes == bytes_on_disk(again)


def test_only_one_agent_and_only_the_owner_get_at_a_spool(spool):
    spool_photo(spool)
    with pytest.raises(SpanwatchError, match="another agent"):
        Spool(spool.folder, 1e9)
    assert {path.stat().st_mode & 0o077 for path in (spool.folder, *spool.folder.rglob("*"))} == {0}


def test_folder_that_holds_other_things_keeps_them_and_its_mode(tmp_path):
    (tmp_path / ".download.part").touch()
    tmp_path.chmod(0o755)
    Spool(tmp_path, 1e9).close()
    assert (tmp_path.stat().st_mode & 0o777, (tmp_path / ".download.part").exists()) == (0o755, True)


def test_least_valuable_data_goes_first_and_is_counted(spool):
    cracked, plain, done = spool_photo(spool, 0), spool_photo(spool, 1, cracks=0), spool_photo(spool, 2)
    spool.move(done, "complete")
    spool.budget_bytes = spool.used_bytes + 60_000
    spool_photo(spool, 3)
    assert (spool.has_pixels(done), spool.ledger.trimmed, causes(spool)) == (False, 1, [])
    spool_photo(spool, 4)
    assert causes(spool) == [("p1.jpg", "pixels-evicted")]
    assert spool.has_pixels(cracked)
    assert spool.record(plain)


def test_long_time_offline_stays_in_budget_and_accounts_for_every_frame(spool):
    spool.budget_bytes = 400_000
    slots = []
    for seed in range(30):
        slots.append(spool_photo(spool, seed))
        assert bytes_on_disk(spool) == spool.used_bytes <= spool.budget_bytes
    evicted = {name for name, cause in causes(spool) if cause == "frame-evicted"}
    assert evicted == {f"p{seed}.jpg" for seed, slot in enumerate(slots) if spool.state(slot) is None} != set()
    assert not any(map(spool.has_pixels, slots)), "signatures go last"
    spool.close()
    with closing(Spool(spool.folder, 1e9)) as again:
        assert sorted(causes(again)) == sorted(causes(spool))


def test_a_photo_that_can_wait_displaces_nothing(spool):
    first = spool_photo(spool, 0)
    spool.budget_bytes = spool.used_bytes + 1000
    assert spool_photo(spool, 1, sacrifice=False) is None
    assert spool.has_pixels(first)
    assert causes(spool) == []


def test_full_disk_is_counted(spool, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert spool.state(spool_photo(spool)) is None
    assert causes(spool) == [("p0.jpg", "disk-full")]
    assert bytes_on_disk(spool) == 0


def test_record_cut_short_is_counted_and_removed(spool):
    slot = spool_photo(spool)
    os.truncate(next(spool.folder.glob("waiting/*")), 500)
    assert spool.record(slot) is None
    assert [(loss.sha256, loss.cause) for loss in spool.losses.unreported()] == [
        (record().frame.key.sha256, "frame-damaged")
    ]
    assert spool.used_bytes == bytes_on_disk(spool) == 0


def test_damaged_pixels_come_from_the_source_while_it_is_the_same(spool, tmp_path):
    (source := tmp_path / "p0.jpg").write_bytes(jpeg(0, 1))
    spool.add(held := record(source=bytes(source)), jpeg(0, 1), sacrifice=True)
    os.truncate(spool.folder / "pixels" / slot_of(held.frame.key), 500)
    assert spool.pixels(held) == jpeg(0, 1)
    source.write_bytes(jpeg(1, 1))
    assert spool.pixels(held) is None
    assert causes(spool) == [("p0.jpg", "pixels-damaged")]


@given(damaged(PACKED) | st.binary())
def test_damage_to_a_record_is_always_noticed(content):
    if content == PACKED:
        assert unpack(content, Record).frame.name == "p0.jpg"
    else:
        with pytest.raises(DamagedError):
            unpack(content, Record)
