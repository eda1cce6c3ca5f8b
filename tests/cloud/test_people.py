from datetime import timedelta

import pytest
from sqlalchemy import select, update

from spanwatch_cloud.actions import (
    alerts,
    bridges,
    corrections,
    devices,
    pen,
    people,
    photos,
    signing_in,
    tiles,
    uploads,
)
from spanwatch_cloud.actions.people import OPERATOR, NotAllowedError, Person
from spanwatch_cloud.actions.setup import set_preferences
from spanwatch_cloud.actions.views import calibrate_view, change_masks, set_view
from spanwatch_cloud.queries.people import latest_acts, list_api_tokens, list_users
from spanwatch_cloud.store.tables import FailureRow, TokenRow, UserRow, now
from spanwatch_cloud.vision.editing import Edit
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol.frames import Caption
from tests.support.actions import do

PASSWORD = "a long enough password"


def by_link(site, store, name="ana", *options):
    token = site.run("user", "link", name, *options).stdout.strip().rpartition("=")[2]
    with store.writing() as session:
        return signing_in.sign_in_by_link(session, token)


def who(store, secret):
    with store.reading() as session:
        return signing_in.signed_in(session, secret or "")


@pytest.fixture
def secret(site, site_store):
    site.run("user", "add", "ana", "--role", "reviewer")
    signing_in.set_password(site_store, made := by_link(site, site_store), PASSWORD, "")
    return made


def test_password_is_hashed_and_needs_the_old_one_and_ends_other_sign_ins(site_store, secret):
    other = signing_in.sign_in_by_password(site_store, " ANA ", PASSWORD, "a")
    assert who(site_store, other) == Person("ana", "reviewer")
    for new, old in (("another long password", "wrong"), ("short", PASSWORD), ("a" * 20, PASSWORD)):
        with pytest.raises(SpanwatchError):
            signing_in.set_password(site_store, secret, new, old)
    signing_in.set_password(site_store, secret, "another long password", PASSWORD)
    assert (who(site_store, other), who(site_store, secret).name) == (None, "ana")
    with site_store.reading() as session:
        assert session.scalar(select(UserRow.password_hash)).startswith("$argon2id$")


@pytest.mark.parametrize("name", ["ana", "nobody\0"])
def test_tries_are_limited_alike_for_any_name_and_from_any_address(site, site_store, secret, name):
    assert [signing_in.sign_in_by_password(site_store, name, "guess", f"from {n}") for n in range(5)] == [None] * 5
    with pytest.raises(signing_in.TooManyTriesError):
        signing_in.sign_in_by_password(site_store, name, PASSWORD, "elsewhere")
    assert who(site_store, by_link(site, site_store)), "a link still works"
    with site_store.writing() as session:
        session.execute(update(FailureRow).values(until=now()))
    assert signing_in.sign_in_by_password(site_store, "ana", PASSWORD, "a")


def test_sign_in_expires_and_a_reset_ends_the_password(site, site_store, secret):
    with site_store.writing() as session:
        session.execute(update(TokenRow).values(expires_at=now() - timedelta(seconds=1)))
    again = signing_in.sign_in_by_password(site_store, "ana", PASSWORD, "a")
    assert (who(site_store, secret), who(site_store, again).name) == (None, "ana")
    by_link(site, site_store, "ana", "--reset")
    assert (who(site_store, again), signing_in.sign_in_by_password(site_store, "ana", PASSWORD, "a")) == (None, None)


@pytest.mark.parametrize("options", [(), ("--reset",)])
def test_new_password_ends_the_lockout(site, site_store, secret, options):
    for _ in range(5):
        signing_in.sign_in_by_password(site_store, "ana", "guess", "a")
    signing_in.set_password(site_store, by_link(site, site_store, "ana", *options), "another long password", "")
    assert signing_in.sign_in_by_password(site_store, "ana", "another long password", "a")


def test_restore_brings_back_no_removed_user_or_revoked_token(site, make_site, secret, tmp_path):
    site.run("token", "add", "gis")
    site.run("backup", tmp_path / "b.zip")
    site.run("user", "remove", "ana")
    site.run("token", "revoke", "gis")
    for each, expected in ((site, False), (make_site(), True)):
        each.run("restore", tmp_path / "b.zip")
        assert ("ana" in each.run("user", "list").stdout, "gis" in each.run("token", "list").stdout) == (expected,) * 2


def test_admin_cannot_lock_themselves_out(site, site_store):
    site.run("user", "add", "ana", "--role", "admin")
    for action, *arguments in ((people.remove_user, site.folder, "Ana"), (people.set_role, "Ana", "viewer")):
        with pytest.raises(SpanwatchError, match="another admin"), site_store.writing() as session:
            action(session, Person("ana", "admin"), *arguments)


def test_roles_are_checked_below_the_pages(site, site_store):
    refused = {
        "viewer": [
            (uploads.begin_upload, Caption("B1"), {}, ["a.jpg"]),
            (uploads.expected_file, 1),
            (corrections.withdraw, [1]),
            (corrections.move, [1], "B1"),
            (corrections.set_place, [1]),
            (corrections.set_scale, [1], None),
            (corrections.set_distance, [1], 2),
            (tiles.record_tile_verdict, 1, 0, "crack"),
            (tiles.ask_for_photo, 1),
            (pen.edit, 1, Edit("cut", ((1, 1),), 9)),
            (photos.assign_photos, [1], "B1"),
            (alerts.acknowledge, []),
            (set_view, "B1", "v"),
        ],
        "reviewer": [
            (people.add_user, "x", "admin"),
            (people.set_role, "x", "admin"),
            (people.remove_user, site.folder, "x"),
            (list_users,),
            (list_api_tokens,),
            (latest_acts,),
            (signing_in.sign_in_link, "x", ""),
            (signing_in.add_api_token, "x"),
            (signing_in.revoke_api_token, site.folder, "x"),
            (signing_in.reset_password, site.folder, "x"),
            (bridges.add_bridge, "x"),
            (bridges.change_bridge, "B1", "x", None),
            (bridges.follow_inventory, "B1"),
            (bridges.rename_bridge, "B1", "x"),
            (bridges.release_id, "x"),
            (bridges.remove_bridge, "B1", bridges.Holdings(0, 0, 0)),
            (change_masks, "B1", "v"),
            (calibrate_view, "B1", "v", 1, 0.2),
            (devices.add_device, site.folder, "x", ["B1"]),
            (devices.revoke_device, site.folder, "x"),
            (alerts.add_address, "a@example.org"),
            (set_preferences,),
            (set_view, "B1", "v", True),
        ],
    }
    for role, actions in refused.items():
        for action, *arguments in actions:
            with pytest.raises(NotAllowedError):
                do(site_store, action, *arguments, by=Person("p", role))
    with site_store.reading() as session:
        assert [act[1:] for act in latest_acts(session, OPERATOR)] == [("operator", "added bridge B1")]
