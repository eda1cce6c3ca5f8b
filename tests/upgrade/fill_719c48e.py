"""Fill an installation. This runs inside commit 719c48e, so its imports are that commit's and never follow today's."""

import json
import sys
from contextlib import closing
from pathlib import Path

from sqlalchemy import select

from spanwatch_cloud.actions import corrections, signing_in, tiles, verdicts
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.tables import FrameRow
from tests.cloud.conftest import Sender
from tests.cloud.survey import add, name_of, photo, stream
from tests.support.models import review_all, write_site_photos
from tests.support.photos import write_photos
from tests.support.services import wait_for
from tests.support.site import Site

ANN, BOB = Person("ann", "admin"), Person("bob", "reviewer")
PASSWORD = "a password of Ann's"


def review(site, store):
    def act(action, by, *arguments):
        with store.writing() as session:
            return action(session, by, *arguments)

    def found(concrete, *visits, **drawn):
        """The findings on one piece of concrete, after these visits."""
        jpegs = [photo(visit, concrete=concrete, **drawn) for visit in visits]
        return [each for each in add(site, *jpegs) if name_of(jpegs[0]) in each["photos"]]

    def frame_id(name):
        with store.reading() as session:
            return session.scalars(select(FrameRow.id).where(FrameRow.name == name)).one()

    rated, rejected = found(0, 0, 1, cracks=("short", "other"))
    act(verdicts.judge, ANN, rated["id"], "crack")
    act(verdicts.rate, ANN, rated["id"], 3)
    act(verdicts.read_gauge, BOB, rated["id"], 0.45)
    act(verdicts.add_note, BOB, rated["id"], "Damp, with “efflorescence”.\nLook again in May.")
    act(verdicts.undo, BOB, act(verdicts.rate, BOB, rated["id"], 1).id)
    act(verdicts.judge, BOB, rejected["id"], "not-crack", "joint")

    (repaired,) = found(1, 2)
    act(verdicts.rate, ANN, repaired["id"], 4)
    act(verdicts.mark_repaired, ANN, repaired["id"])

    merged = act(verdicts.merge, ANN, [each["id"] for each in found(2, 3, cracks=("short", "other"))])
    act(verdicts.judge, BOB, merged.id, "unsure")
    (together,) = found(3, 4, 5)
    act(verdicts.split, BOB, [together["seen"][1]["id"]])

    add(site, plain := photo(6, cracks=(), concrete=4))
    mark = act(tiles.judge_tile, ANN, frame_id(name_of(plain)), 1, "crack")
    act(verdicts.add_note, BOB, mark.sighting_id, "Only seen when wet")

    (withdrawn,), (moved,) = found(5, 7), found(6, 8)
    for each in (withdrawn, moved):
        act(verdicts.judge, ANN, each["id"], "crack")
    act(corrections.withdraw, ANN, [frame_id(withdrawn["photos"][0])])
    act(corrections.move, ANN, [frame_id(moved["photos"][0])], "B2")

    found(7, 9, width_px=16)
    site.run("alert", "ack", site.json("alert", "list", "--json")[-1]["id"])
    found(8, 10, width_px=16)
    assert site.json("alert", "list", "--json")


def retrain(site):
    site.run("import", write_site_photos(site.root / "panels", range(40)), "--bridge", "B3")
    review_all(site, [each for each in site.findings() if each["bridge"] == "B3"])
    (result,) = site.json("retrain", "--json")
    site.run("model", "use", result["model"])
    return result["model"]


def fill(site, store):
    site.run("bridge", "add", "B2", "--name", "Pont Émile", "--position", 47.5, 8.25)
    site.run("bridge", "add", "B3")
    site.set_up_tls("--timezone", "America/Chicago", "--units", "in")
    links = {each.name: site.run("user", "add", each.name, "--role", each.role).stdout for each in (ANN, BOB)}
    with store.writing() as session:
        cookie = signing_in.sign_in_by_link(session, links["ann"].strip().rpartition("=")[2])
    signing_in.set_password(store, cookie, PASSWORD, "")
    token = site.run("token", "add", "gis").stdout.strip()
    site.run("view", "set", "pier 2", "--bridge", "B1", "--mask", "0,0,100,15", "--mm-per-px", 0.25)

    config = site.add_device("drone")
    site.add_device("stolen")
    site.run("device", "revoke", "stolen")
    stream(Sender(store), photo(11, concrete=9))
    review(site, store)
    model = retrain(site)
    site.run("alert", "address", "add", "ann@example.invalid")
    site.run("backup", site.root / "backup.zip")

    # No server runs, so the frames stay in the spool. The card is then gone, as after a flight.
    card = write_photos(site.root / "card", [0, 1])
    agent = site.agent(config, card, "--once", "--timeout", 600)
    wait_for(lambda: len(list(Path(f"{config}.spool").glob("pixels/[0-9a-f]*"))) == 2)
    agent.stop()
    assert "2 waiting in the spool" in agent.output, agent.output
    for path in card.iterdir():
        path.unlink()
    return {
        "findings": site.findings(),
        "frames": site.status()["frames"],
        "model": model,
        "login": ["ann", PASSWORD],
        "token": token,
        "spooled": ["p0.jpg", "p1.jpg"],
    }


if __name__ == "__main__":
    with closing(Site(Path(sys.argv[1]))) as made, closing(open_store(made.folder)) as opened:
        (made.root / "facts.json").write_text(json.dumps(fill(made, opened)))
