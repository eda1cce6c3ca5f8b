"""Stored frames under another model."""

import numpy as np
from msgspec.structs import replace

from spanwatch_cloud.detection import tracing
from spanwatch_cloud.detection.model import shipped_model
from spanwatch_shared.pictures.photos import decode
from spanwatch_shared.protocol.messages import Evidence, FrameKey, Heartbeat
from spanwatch_shared.signatures.evidence import encode_evidence
from tests.cloud.survey import add, alerts, frame_of, photo, stream
from tests.support import photos
from tests.support.models import use_altered, use_blind


def rescore(site, model=None):
    if model:
        site.run("model", "use", model)
    return site.run("model", "rescore").stdout


def wishes(send):
    return send(Heartbeat(version="1", recipe=shipped_model().recipe)).wishes


def test_confirmed_crack_outlives_a_model_that_misses_it_and_a_rejection_returns_with_its_finding(any_site):
    kept, rejected = add(any_site, photo(0, ("short", "other")), photo(1, ("short", "other")))
    add(any_site, photo(0, concrete=1))
    any_site.run("verdict", "crack", kept["id"])
    any_site.run("verdict", "not-crack", rejected["id"])
    before = any_site.findings()
    blind = use_blind(any_site)
    assert "rescored 3 frames" in rescore(any_site)
    (left,) = any_site.findings()
    assert (left["id"], left["standing"], left["sightings"]) == (kept["id"], "confirmed", 2)
    assert (left["width_mm"], left["seen"][0]["model"], left["growing"]) == (kept["width_mm"], blind.id, False)
    assert "no stored frame" in rescore(any_site)
    rescore(any_site, "shipped")
    assert any_site.findings() == before


def test_newly_suspect_tiles_are_asked_of_the_device_and_give_what_a_fresh_run_does(any_site, send, make_site):
    use_blind(any_site)
    frame = stream(send, photo(0))
    assert (any_site.findings(), wishes(send)) == ([], ())
    assert "asked for more pixels of 1" in rescore(any_site, "shipped")
    assert [each["verified"] for each in any_site.findings()] == [False]
    assert wishes(send) == (frame.key,)
    receipt, gray = send(Evidence(key=frame.key)), decode("", photo(0)).gray
    while receipt.kind == "wanted":
        tiles = {tile: encode_evidence(gray, frame.grid.boxes[tile]) for tile in receipt.tiles[:1]}
        receipt = send(Evidence(key=frame.key, tiles=tiles))
    (found,), (fresh,) = any_site.findings(), add(make_site(), photo(0))
    assert all(found[key] == fresh[key] for key in ("id", "score", "width_mm", "length_mm", "verified"))
    assert (wishes(send), any_site.status()["frames_complete"]) == ((), 1)


def test_pixels_that_were_never_asked_for_are_no_loss(site, drone):
    use_blind(site)
    frame = stream(drone, photo(0))
    rescore(site, "shipped")
    assert drone(Evidence(key=frame.key, gone=drone(Evidence(key=frame.key)).tiles)).kind == "complete"
    assert ([each["verified"] for each in site.findings()], site.status()["given_up"], alerts(site)) == ([False], 0, [])


def test_imported_photo_has_unverified_cracks_until_it_is_imported_again(site):
    use_blind(site)
    add(site, photo(0))
    assert "1 have unverified cracks" in rescore(site, "shipped")
    assert (site.findings()[0]["verified"], site.status()["frames_complete"]) == (False, 1)
    assert (add(site, photo(0))[0]["verified"], site.status()["frames_unverified"]) == (True, 0)


def test_rejected_scrap_that_turns_out_to_be_a_long_crack_goes_back_to_review(site):
    long = site.root / "long.jpg"
    long.write_bytes(photos.jpeg(0, 1, 1800, 1400))
    scores = [tile["score"] for tile in site.json("scan", long, "--json")["tiles"]]
    use_altered(site, "strict", cracked_at=float(np.mean(sorted(scores)[-2:])))
    (scrap,) = add(site, long.read_bytes())
    site.run("verdict", "not-crack", scrap["id"])
    rescore(site, "shipped")
    assert ([each["standing"] for each in site.findings() if each["tiles"] > 3], "reopened" in alerts(site)) == (
        ["reopened"],
        False,
    )


def test_rejected_finding_that_comes_apart_stays_rejected(site, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tracing, "_apart", lambda grid, tiles, trace: [(tiles, trace)])
        use_altered(site, "lax", suspect_at=0, cracked_at=0)
        (whole,) = add(site, photo(0, ("short", "other")))
    site.run("verdict", "not-crack", whole["id"])
    rescore(site, "shipped")
    assert [each["standing"] for each in site.findings()] == ["rejected", "rejected"]


def test_frame_on_its_way_keeps_its_model_through_a_switch(site, drone):
    receipt = drone(frame := photos.frame())
    use_blind(site)
    assert "no stored frame" in rescore(site)
    while receipt.kind == "wanted":
        receipt = drone(photos.evidence(frame, receipt.tiles))
    stream(drone, photo(0))
    assert [each["seen"][0]["model"] for each in site.findings()] == [shipped_model().id]


def test_device_whose_signatures_are_unlike_any_known_is_warned_of(site, drone):
    frame, rng = frame_of(photo(0)), np.random.default_rng(0)

    def warning_after(signatures):
        for _ in range(5):
            drone(replace(frame, key=FrameKey("B1", rng.bytes(32)), signatures=signatures))
        return site.run("model", "list").stderr

    assert warning_after(frame.signatures) == ""
    assert "drone: 41% of the tiles" in warning_after(rng.bytes(len(frame.signatures)))
