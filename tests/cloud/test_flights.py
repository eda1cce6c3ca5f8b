"""One flight is one inspection, its unreadable files are accounted for, and what is typed about it is not lost."""

import importlib
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from pypdf import PdfReader
from sqlalchemy import create_engine, select, text

from spanwatch_cloud.actions import corrections, inspections
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.queries.inspections import unreadable_files
from spanwatch_cloud.store import database
from spanwatch_cloud.store.places import place_key
from spanwatch_cloud.store.tables import EntryRow, FindingRow, FrameRow, ImportRow
from spanwatch_shared.pictures.shots import shots_in
from spanwatch_shared.pictures.video import as_jpeg
from spanwatch_shared.protocol.frames import Caption
from tests.cloud import survey
from tests.support.photos import jpeg, write_photos
from tests.support.scenes import wall
from tests.support.uploads import upload
from tests.support.visits import day

migration = importlib.import_module("spanwatch_cloud.store.migrations.versions.0003_imports")


def small(seed, time=None):
    return as_jpeg(wall(seed, 0, 300, 300), time)


def listed(site, key="photos"):
    return [each[key] for each in site.json("inspection", "list", "--bridge", "B1", "--json")]


def unreadable(store):
    with store.reading() as session:
        return [(file.path, file.inspection) for file in unreadable_files(session, "B1")]


def report(site):
    site.run("report", "B1", "--out", path := site.root / "report.pdf")
    said = " ".join(" ".join(page.extract_text() for page in PdfReader(path).pages).split())
    path.unlink()
    return said


def let_a_month_pass(store):
    with store.writing() as session:
        for frame in session.scalars(select(FrameRow)):
            frame.read_at = frame.taken_at = frame.read_at - timedelta(30)
        for flight in session.scalars(select(ImportRow)):
            flight.began_at -= timedelta(30)


def test_cut_upload_dropped_again_is_one_inspection_and_a_later_flight_is_another(any_site, store):
    flight = {f"f/{seed}.jpg": small(seed) for seed in range(3)}
    upload(any_site, store, flight, cut_after=1)
    let_a_month_pass(store)
    assert (upload(any_site, store, flight).sent, listed(any_site)) == (["f/1.jpg", "f/2.jpg"], [3])
    let_a_month_pass(store)
    upload(any_site, store, flight | {"f/later/0.jpg": small(3)})
    upload(any_site, store, {"f/0.jpg": small(4)})
    assert listed(any_site) == [1, 1, 3]


def test_stopped_import_run_again_is_one_inspection_in_any_order(any_site, store, tmp_path):
    card = write_photos(tmp_path / "card", range(3))
    next(stopped := import_photos(store, OPERATOR, shots_in([card / "p1.jpg", card / "p2.jpg"]), Caption("B1"), {}))
    stopped.close()
    let_a_month_pass(store)
    any_site.run("import", card, "--bridge", "B1")
    assert listed(any_site) == [3]
    with store.reading() as session:
        assert set(session.scalars(select(FindingRow.last_seen))) == set(listed(any_site, "inspection"))


def test_day_is_set_and_inspections_are_joined_and_findings_follow(any_site, store):
    survey.add(any_site, survey.photo(0), survey.photo(1), survey.photo(2, cracks=()))
    third, second, first = listed(any_site, "inspection")
    any_site.run("verdict", "crack", any_site.findings()[0]["id"])
    any_site.run("inspection", "set-day", second, "2021-06-01", "--bridge", "B1")
    any_site.run("inspection", "join", third, first, "--bridge", "B1")
    survey.add(any_site, survey.photo(1), survey.photo(2, cracks=()))
    (finding,) = survey.table(any_site)
    assert (finding["first_seen"], finding["last_seen"], finding["standing"]) == ("2021-06-01", first, "confirmed")
    assert (listed(any_site, "inspection"), listed(any_site)) == ([first, "2021-06-01"], [2, 1])
    with store.reading() as session:
        assert session.scalar(select(EntryRow.as_of)) == "2021-06-01"
    for arguments, error in (((first, "2999-01-01"), "and today"), (("2020-01-01", first), "no inspection")):
        assert error in any_site.run("inspection", "set-day", *arguments, "--bridge", "B1", status=1).stderr


def test_corrected_day_outlasts_a_repeat(site, site_store):
    photos = {"a.jpg": small(0, day(0).replace(tzinfo=None))}
    upload(site, site_store, photos)
    with site_store.writing() as session:
        inspections.set_day(session, OPERATOR, [1], date(2023, 3, 3))
    assert upload(site, site_store, photos, span="1").sent == ["a.jpg"]
    assert listed(site, "inspection") == ["2023-03-03"]


def test_unreadable_file_is_in_the_report_until_that_very_file_is_stored(any_site, store):
    whole, first = small(0, day(0)), day(0).date().isoformat()
    flight = {"100/a.jpg": whole[:9000], "100/b.jpg": small(1, day(0)), "101/a.jpg": small(2, day(0))}
    for _ in range(2):
        upload(any_site, store, flight)
    for said in ("Not inspected: 1 file that could not be read", "100/a.jpg the picture is cut off"):
        assert said in report(any_site)
    upload(any_site, store, {"100/a.jpg": small(3, day(1))})
    assert (unreadable(store), "could not be read" in report(any_site)) == ([("100/a.jpg", first)], False)
    upload(any_site, store, {"a.jpg": whole})
    assert unreadable(store) == []


def test_import_with_nothing_readable_is_reported_and_a_mended_file_joins_its_flight(site, site_store, tmp_path):
    (card := tmp_path / "card").mkdir()
    for name in ("a.jpg", "b.jpg"):
        (card / name).touch()
    site.run("import", card, tmp_path / "typo.jpg", "--bridge", "B1", status=1)
    assert (report(site).count("the file is empty"), len(unreadable(site_store))) == (2, 2)
    (card / "b.jpg").write_bytes(small(0))
    site.run("import", card, "--bridge", "B1", status=1)
    assert listed(site, "unreadable") == [1]
    (card / "a.jpg").write_bytes(small(1))
    site.run("import", card / "a.jpg", "--bridge", "B1")
    assert (listed(site), unreadable(site_store)) == ([2], [])


def test_repeat_says_which_typed_values_it_did_not_apply(site, site_store):
    site.run("setup", "--timezone", "America/Chicago")
    photos, may = {"a.jpg": small(0)}, [datetime.fromisoformat(f"2026-05-0{number}T12:00") for number in (1, 2)]
    (file,) = upload(site, site_store, photos, Caption("B1", distance_m=3, taken_at=may[0])).files
    assert "the distance gives no scale" in file.note
    (file,) = upload(site, site_store, photos, Caption("B1", "pier", 0.2), span="2", material="reinforced").files
    assert file.note is None
    again = upload(
        site, site_store, photos, Caption("B1", "Pier", 0.1, taken_at=may[1]), span="3", material="prestressed"
    )
    assert (again.sent, again.files[0].note) == (
        [],
        "kept its span, 2 and its material, reinforced and its scale, 0.2 mm/px and its day, 2026-05-01 "
        "(change that under Corrections)",
    )


def test_moved_photo_is_said_to_be_where_it_is_and_is_left_alone(site, site_store, tmp_path):
    site.run("bridge", "add", "B2")
    site.run("import", card := write_photos(tmp_path / "card", [0], cracks=0), "--bridge", "B1")
    with site_store.writing() as session:
        corrections.move(session, OPERATOR, [1], "B2")
    options = "--span", 9, "--mm-per-px", 0.2, "--view", "pier", "--taken-at", "2026-05-01"
    assert "it was moved to bridge B2" in site.run("import", card, "--bridge", "B1", *options).stdout
    (file,) = upload(site, site_store, {"p0.jpg": jpeg(0, 0)}, Caption("B1", mm_per_px=0.2), span="9").files
    assert (file.state, "moved to bridge B2" in file.note) == ("moved", True)
    with site_store.reading() as session:
        (frame,) = session.scalars(select(FrameRow))
    assert (frame.bridge, frame.span, frame.mm_per_px, frame.view, frame.dated) == ("B2", None, None, None, False)


@pytest.mark.parametrize(
    ("field", "spellings"),
    [
        ("span", ["2", "Span 2", "span2", " SPAN  #02", "Span-2"]),
        ("span", ["10A", "span 10a"]),
        ("span", ["0", "Span 00"]),
        ("span", ["spandrel", "Spandrel"]),
        ("span", ["span", "Span"]),
        ("element", ["girder G3", "Girder g3"]),
        ("element", ["1st pier's cap B", "1ST Pier's Cap b"]),
        ("face", ["NW", "nw"]),
        ("face", ["süd", "SU\N{COMBINING DIAERESIS}D"]),
    ],
)
def test_place_has_one_spelling(field, spellings):
    for spell in (place_key, migration._key):
        assert {spell(field, each) for each in spellings} == {spellings[0].lower()}


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_migration_respells_places_and_lists_failed_uploads(kind, request, tmp_path):
    if kind == "sqlite":
        engine = create_engine(database.sqlite_url(tmp_path / "old.sqlite"))
    else:
        engine = create_engine(database.postgres_url(request.getfixturevalue("postgres").new_database()))
    config = Config()
    config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for statement in (
            "bridges (id, name, facts, numbered, findings, growing, to_review, search, rank) "
            "VALUES ('B1', '', '{}', 0, 0, 0, 0, '', 0)",
            "views (bridge, key, name, masks, aim, span, element) "
            "VALUES ('B1', 'a', 'a', '[]', 0, 'Span 2', 'Deck'), ('B1', 'b', 'b', '[]', 0, '2', 'deck')",
            'uploads (id, bridge, caption, place, "by", began_at) '
            "VALUES ('u', 'B1', '{}', '{}', '', '2026-05-01 10:00:00')",
            "upload_files (upload_id, path, state, attempts, fault) "
            "VALUES ('u', 'f/a.jpg', 'failed', 1, 'could not be read: the file is empty')",
        ):
            connection.execute(text(f"INSERT INTO {statement}"))
        command.upgrade(config, "0003")
        assert connection.execute(text("SELECT DISTINCT span, element FROM views")).all() == [("Span 2", "Deck")]
        files = connection.execute(text("SELECT folder, name, cause FROM unreadable_files")).all()
        assert files == [("f", "a.jpg", "the file is empty")]
    engine.dispose()
