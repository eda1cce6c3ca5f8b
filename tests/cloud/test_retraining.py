"""From verdicts to a better model, and never to a worse one."""

import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs
from sqlalchemy import select

from spanwatch_cloud.actions import jobs
from spanwatch_cloud.actions.models import promote
from spanwatch_cloud.actions.people import OPERATOR, NotAllowedError, Person
from spanwatch_cloud.assessment.comparison import ModelComparison, Pair
from spanwatch_cloud.operations.jobs import JobKeeper
from spanwatch_cloud.retraining.holding_out import TooFewVerdictsError, hold_out, kinds_in
from spanwatch_cloud.retraining.retrain import retrain_all
from spanwatch_cloud.retraining.reviewed import ReviewedFrame, TileVerdict, group_related, reviewed_frames
from spanwatch_cloud.retraining.verdict_samples import read_samples, training_set_of
from spanwatch_cloud.store.tables import EntryRow, JobRow, SightingRow, now
from spanwatch_cloud.training.base_set import BaseSet, marks_of
from spanwatch_cloud.vision.model import Model, shipped_model
from spanwatch_shared.signatures.crack_hash import CrackHasher
from tests.cloud.survey import add, photo
from tests.support import photos
from tests.support.models import review_all, write_site_photos
from tests.support.photos import write_photos

BASE = BaseSet.unpack(shipped_model().files.base)


def import_site(site, seeds=range(40), *options):
    site.run("import", write_site_photos(site.root / f"from {seeds[0]}", seeds), "--bridge", "B1", *options)
    return site.findings()


def flagged(site, folder):
    lines = site.run("scan", folder, "--json").stdout.splitlines()
    return [sum(f"/{kind}-" in line and '"cracked":true' in line for line in lines) for kind in ("crack", "seam")]


def active(site):
    return [each["id"] for each in site.json("model", "list", "--json") if each["active"]]


def test_site_s_look_alike_is_unlearnt_the_same_way_twice_and_can_be_rolled_back(site, make_site):
    unseen = write_site_photos(site.root / "unseen", range(100, 120))
    assert min(before := flagged(site, unseen)) >= 8
    review_all(site, import_site(site))
    shutil.copytree(site.folder.path, (twin := make_site(empty=True)).folder.path, dirs_exist_ok=True)
    (result,) = site.json("retrain", "--json")
    assert result["promoted"], result
    cracks, seams = flagged(site, unseen)
    assert (cracks, seams <= 2) == (10, True)
    assert twin.json("retrain", "--json", "--no-promote")[0]["model"] == result["model"]
    assert (active(site), active(twin)) == ([result["model"]], [shipped_model().id])
    listed = site.run("model", "list").stdout.splitlines()[1]
    assert all(said in listed for said in ("retrained", "operator", "held out", shipped_model().recipe))
    site.run("model", "rescore")
    assert [each["standing"] for each in site.findings()].count("confirmed") == 20
    site.run("model", "use", "shipped")
    assert flagged(site, unseen) == before
    assert "won, not in use" in twin.run("model", "list").stdout
    assert ("was replaced" in site.run("retrain").stdout, active(site)) == (True, [shipped_model().id])


@pytest.mark.parametrize("any_site", ["postgresql"], indirect=True)
def test_swapped_verdicts_are_not_promoted(any_site):
    review_all(any_site, import_site(any_site, range(24)), crack="not-crack", seam="crack")
    assert "was not promoted" in any_site.run("retrain").stdout
    assert active(any_site) == [shipped_model().id]


def test_too_few_verdicts_one_kind_or_one_view_give_a_message_and_no_model(site):
    assert "0 say crack and 0 say not a crack" in site.run("retrain", status=1).stderr
    findings = import_site(site, range(24), "--view", "wall")
    review_all(site, findings, seam="unsure")
    assert "12 say crack and 0 say not a crack" in site.run("retrain", status=1).stderr
    review_all(site, findings)
    assert "too few places" in site.run("retrain", status=1).stderr
    assert len(site.json("model", "list", "--json")) == 1


def test_only_an_admin_retrains(site_store):
    with pytest.raises(NotAllowedError):
        retrain_all(site_store, Person("ann", "reviewer"))
    with pytest.raises(NotAllowedError), site_store.writing() as session:
        jobs.ask_for(session, Person("ann", "reviewer"), "retrain")


def test_latest_verdict_counts_and_unsure_and_undone_are_left_out(site, site_store, act):
    def said():
        with site_store.reading() as session:
            return [each.cracked for frame in reviewed_frames(session) for each in frame.verdicts]

    crack = add(site, photo(0))[0]["id"]
    act("record_verdict", crack, "crack")
    add(site, photo(1))
    act("record_verdict", crack, "not-crack")
    assert said() == [False]
    unsure = act("record_verdict", crack, "unsure")
    assert said() == []
    act("undo", unsure.id)
    assert said() == [False]


def test_photos_of_one_crack_are_one_group(site, site_store):
    add(site, photo(0), photo(1), photo(0, concrete=1))
    with site_store.writing() as session:
        for each in session.scalars(select(SightingRow)).all():
            session.add(EntryRow(frame_id=each.frame_id, tiles=each.tiles, kind="crack", by="ann", at=now()))
        assert sorted(map(len, group_related(session, reviewed_frames(session)))) == [1, 2]


@given(st.lists(st.lists(st.booleans(), min_size=1, max_size=9), max_size=25), st.integers(0, 5), st.integers(0, 9))
def test_held_out_verdicts_have_both_kinds_and_never_taught_the_active_model(places, learnt, seed):
    groups = [
        [ReviewedFrame(n, bytes([n]) * 32, "", [TileVerdict((tile,), kind, False) for tile, kind in enumerate(kinds)])]
        for n, kinds in enumerate(places)
    ]
    base = replace(BASE, reviewed=marks_of(group[0].sha256 for group in groups[:learnt]))
    try:
        fitted, held_out = hold_out(groups, base, seed)
    except TooFewVerdictsError:
        assert sum(0 < sum(kinds) < len(kinds) for kinds in places[learnt:]) < 15
        return
    assert sorted(group[0].id for group in fitted + held_out) == list(range(len(places)))
    assert min(group[0].id for group in held_out) >= learnt
    assert all(kinds_in(group[0] for group in side).min() >= 2 for side in (fitted, held_out))


def test_confirmed_finding_does_not_make_a_clean_tile_cracked_and_audits_move_the_rest(site, site_store):
    add(site, photo(0))
    (finding,), model = site.findings(), shipped_model()
    site.run("verdict", "crack", finding["id"])
    with site_store.reading() as session:
        (frame,) = reviewed_frames(session)
    frame = replace(frame, verdicts=[TileVerdict((*frame.verdicts[0].tiles, 2), True, False)])
    read = read_samples(site_store, [[frame]], model, 100, np.random.default_rng(0), lambda _: None)
    *on_the_crack, clean = training_set_of(read, model).cracked[: len(read.reviewed)]
    assert min(on_the_crack) > 0.8 > 0.2 > clean
    audit = np.arange(len(read.reviewed)) == len(read.reviewed) - 1
    assert training_set_of(replace(read, audit=audit), model).cracked[-1] > 1.5 * read.unreviewed.cracked[-1]


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        ({}, None),
        ({"error": Pair(0.2, 0.2)}, "no better"),
        ({"base_auc": Pair(0.95, 0.939)}, "other concrete"),
        ({"base_auc": Pair(0.942, 0.935)}, "other concrete"),
        ({"auc": Pair(0.8, 0.79)}, "no better"),
        ({"recall": Pair(1, 0.97)}, "would miss"),
        ({"false_alarms": Pair(1, 1)}, "no fewer"),
        ({"false_alarms": Pair(1, 1), "recall": Pair(0.8, 0.9)}, None),
        ({"agreement": 0.2}, "swapped"),
    ],
)
def test_candidate_must_win_on_reviews_and_hold_on_the_base(change, objection):
    figures = {"error": Pair(0.2, 0.1), "auc": Pair(0.8, 0.9), "base_auc": Pair(0.95, 0.941), "agreement": 0.8}
    figures |= {"recall": Pair(0.9, 0.89), "false_alarms": Pair(1, 0.5)}
    comparison = ModelComparison(
        against="", seed=0, verdicts_fitted=1, verdicts_held_out=1, first_base_auc=0.95, **figures | change
    )
    assert objection in comparison.objection if objection else comparison.objection is None


def test_recipes_work_side_by_side_and_each_learns_from_its_own(site, drone, site_store):
    shipped, network = shipped_model(), onnx.load_from_string(shipped_model().files.crack_hash)
    network.doc_string = "another recipe"
    hasher = CrackHasher(network.SerializeToString())
    card = structs.replace(shipped.card, recipe=hasher.recipe).pack()
    with site_store.writing() as session:
        promote(session, OPERATOR, other := Model(replace(shipped.files, crack_hash=hasher.network, card=card)))
    receipt = drone(frame := structs.replace(photos.frame(0), recipe=hasher.recipe))
    while receipt.kind == "wanted":
        receipt = drone(photos.evidence(frame, receipt.tiles))
    site.run("import", write_photos(site.root / "p", [1]), "--bridge", "B1")
    assert "no stored frame" in site.run("model", "rescore").stdout
    used = {each["photos"][0]: each["seen"][0]["model"] for each in site.findings()}
    assert used == {"p0.jpg": other.id, "p1.jpg": shipped.id}, "a promotion does not change the recipe of imports"
    site.run("verdict", "crack", *(each["id"] for each in site.findings()))
    assert site.run("retrain", status=1).stderr.count("1 say crack") == 2


def test_reviewed_tiles_are_a_data_set_for_train(site):
    assert "no finding or tile has a verdict" in site.run("model", "export-tiles", site.root / "set", status=1).stderr
    review_all(site, import_site(site, range(24)))
    assert "12 cracked and 12 uncracked" in site.run("model", "export-tiles", site.root / "set").stdout
    assert "not empty" in site.run("model", "export-tiles", site.root / "set", status=1).stderr
    later = import_site(site, range(50, 60))
    site.run("train", site.root / "set")
    assert site.json("evaluate", site.root / "set", "--json")[0]["auc"] == 1
    assert "from 0 places" in site.run("retrain", status=1).stderr, "what it was trained on cannot test it"
    review_all(site, later)
    assert "held out" in site.run("retrain").stdout, "a model from `train` has a base set too"


def test_schedule_waits_for_its_day_and_for_new_verdicts(site, site_store):
    def due(days_later=0):
        with site_store.writing() as session:
            for job in session.scalars(select(JobRow)):
                job.state, job.asked_at = "done", job.asked_at - timedelta(days=days_later)
            return jobs.retraining_is_due(session)

    site.run("verdict", "crack", crack := add(site, photo(0))[0]["id"])
    assert not due()
    site.run("setup", "--retrain-every-days", 7)
    JobKeeper(site.folder, site_store, ["models"]).step()
    assert [job["by"] for job in site.json("job", "list", "--json")] == ["the schedule"]
    assert not due(8)
    site.run("verdict", "unsure", crack)
    assert (due(), due(-2)) == (True, False)
