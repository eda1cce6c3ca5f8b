"""Two people work on two bridges in random order, and the rules of the record hold after each step."""

import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from sqlalchemy import select

from spanwatch_cloud.actions import alerts, corrections, tiles, verdicts
from spanwatch_cloud.actions.bridges import add_bridge
from spanwatch_cloud.actions.imports import import_photos
from spanwatch_cloud.actions.people import OPERATOR, Person
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.history import read_history
from spanwatch_cloud.findings.staleness import Snapshot
from spanwatch_cloud.findings.standing import CLOSED
from spanwatch_cloud.queries.today import list_alerts
from spanwatch_cloud.reports.export import describe_findings
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store
from spanwatch_cloud.store.findings import finding_by_id, numbered, worst_findings
from spanwatch_cloud.store.tables import AlertRow, BridgeRow, FrameRow, SightingRow
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.pictures.shots import Shot
from spanwatch_shared.protocol.frames import Caption
from tests.cloud.survey import name_of, photo
from tests.support.actions import do
from tests.support.visits import day

BOTH, BRIDGES = ("short", "other"), ("B1", "B2")
FIRST = ((0, BOTH), (0, BOTH, 5, 12), (1, ("short",)))
LATER = ((2, BOTH, 16), (3, ("other",), 16), (1, BOTH, 5, 8), (4, ()))
WIDE_MM = 1.4
"""The cracks are 0.5 mm wide at first, and 1.6 later."""

people = st.sampled_from([Person("ann", "reviewer"), Person("bob", "reviewer")])
picks = st.integers(0, 59)
entries = st.sampled_from(
    [
        *((verdicts.record_verdict, kind) for kind in ("crack", "not-crack", "not-crack", "unsure")),
        *((verdicts.rate, state) for state in (1, 4, None)),
        *((verdicts.read_gauge, width_mm) for width_mm in (0.25, 2)),
        (verdicts.mark_repaired, day(1).date()),
        (verdicts.add_note, "a note"),
    ]
)


def take_in(store, jpeg, mm_per_px=0.1):
    shot = Shot(Path(name_of(jpeg)), made=jpeg)
    list(import_photos(store, OPERATOR, [shot], Caption("B1", mm_per_px=mm_per_px), {"material": "reinforced"}))


@cache
def first_visits():
    with tempfile.TemporaryDirectory() as scratch:
        store = open_store(folder := DataFolder(Path(scratch)))
        with store.writing() as session:
            for bridge in BRIDGES:
                add_bridge(session, OPERATOR, bridge)
        for each in FIRST:
            take_in(store, photo(*each))
        store.close()
        return folder.database_file.read_bytes()


def pick(choices, index):
    return choices[index % len(choices)]


def ids_of(finding):
    return {each["id"] for each in finding["seen"]}


class TwoReviewers(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = DataFolder(Path(tempfile.mkdtemp()))
        self.folder.database_file.write_bytes(first_visits())
        self.store, self.later = open_store(self.folder), list(LATER)
        self.made, self.undoable, self.founders, self.pages = {}, [], {}, []

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder.path)

    def do(self, action, by, *arguments):
        try:
            return do(self.store, action, *arguments, by=by)
        finally:
            self.look()

    @initialize()
    def begin(self):
        self.look()
        self.founders = {(f["bridge"], f["number"]): (f["id"], f["id"]) for f in self.findings}

    def look(self):
        with self.store.reading() as session:
            self.findings = list(describe_findings(session, worst_findings(session)))

    def snapshot(self, finding):
        with self.store.reading() as session:
            return Snapshot.of(read_history(session, finding["id"]))

    def enter(self, by, shown, entry):
        made = self.do(entry[0], by, shown, entry[1])
        with self.store.reading() as session:
            self.made[made.id] = shown.sightings & {s.id for s in finding_by_id(session, shown.finding_id).sightings}
        self.undoable.append((by, made.id))

    def photos(self):
        with self.store.reading() as session:
            return session.scalars(select(FrameRow).order_by(FrameRow.id)).all()

    @precondition(lambda self: self.findings)
    @rule(by=people, index=picks, entry=entries)
    def make_an_entry(self, by, index, entry):
        self.pages.append(shown := self.snapshot(pick(self.findings, index)))
        self.enter(by, shown, entry)

    @precondition(lambda self: self.pages)
    @rule(by=people, index=picks, entry=entries)
    def act_on_a_stale_page(self, by, index, entry):
        with suppress(SpanwatchError):
            self.enter(by, pick(self.pages, index), entry)

    @precondition(lambda self: self.findings)
    @rule(index=picks, kinds=st.permutations(["crack", "not-crack"]))
    def disagree_at_once(self, index, kinds):
        shown = self.snapshot(pick(self.findings, index))
        for name, kind in zip(("ann", "bob"), kinds, strict=True):
            self.enter(Person(name, "reviewer"), shown, (verdicts.record_verdict, kind))
        assert [f["standing"] for f in self.findings if f["id"] == shown.finding_id] == ["disputed"]

    @precondition(lambda self: self.undoable)
    @rule(index=picks)
    def undo(self, index):
        self.do(tiles.undo, *self.undoable.pop(index % len(self.undoable)))

    @precondition(lambda self: len(self.findings) > len({f["bridge"] for f in self.findings}))
    @rule(by=people, index=picks, and_split=st.booleans())
    def merge(self, by, index, and_split):
        pairs = [(a, b) for a in self.findings for b in self.findings if a is not b and a["bridge"] == b["bridge"]]
        pair = pick(pairs, index)
        merged = self.do(verdicts.merge, by, [each["id"] for each in pair])
        assert (merged.number, merged.id) == min((each["number"], each["id"]) for each in pair)
        if any(each["standing"] not in CLOSED for each in pair):
            assert merged.standing not in CLOSED
            assert (merged.state or 0) >= max(each["condition_state"] or 0 for each in pair)
        if and_split:
            self.do(verdicts.split, by, ids_of(pair[0]))
            for each in pair:
                (after,) = (f for f in self.findings if ids_of(f) == ids_of(each))
                assert [after[key] for key in ("id", "number", "standing")] == [
                    each[key] for key in ("id", "number", "standing")
                ]

    @precondition(lambda self: any(f["sightings"] > 1 for f in self.findings))
    @rule(by=people, index=picks, which=picks)
    def split(self, by, index, which):
        finding = pick([f for f in self.findings if f["sightings"] > 1], index)
        self.do(verdicts.split, by, [pick(finding["seen"], which)["id"]])
        assert finding["id"] in [f["id"] for f in self.findings]

    @rule(by=people, index=picks)
    def move(self, by, index):
        frame = pick(self.photos(), index)
        self.do(corrections.move, by, [frame.id], BRIDGES[frame.bridge == "B1"])

    @rule(by=people, index=picks)
    def withdraw_or_bring_back(self, by, index):
        frame = pick(self.photos(), index)
        self.do(corrections.withdraw, by, [frame.id], not frame.withdrawn)

    @precondition(lambda self: self.later)
    @rule(index=picks, scaled=st.booleans())
    def add_a_photo(self, index, scaled):
        take_in(self.store, photo(*self.later.pop(index % len(self.later))), 0.1 if scaled else None)
        self.look()

    @rule(by=people)
    def acknowledge_an_alert(self, by):
        with self.store.writing() as session:
            alerts.acknowledge(session, by, [each.id for each in list_alerts(session, limit=1)])

    @invariant()
    def entries_are_never_lost(self):
        for finding in self.findings:
            due = {entry for entry, seen in self.made.items() if seen & ids_of(finding)}
            assert due <= {each["id"] for each in finding["entries"]}

    @invariant()
    def a_wide_crack_that_nobody_has_seen_counts(self):
        wide = {each["id"] for f in self.findings for each in f["seen"] if (each["width_px"] or 0) > 10}
        for finding in self.findings:
            said = [
                each["id"] for each in finding["entries"] if each["status"] == "in force" and each["id"] in self.made
            ]
            is_wide = (finding["measured_width_mm"] or 0) > WIDE_MM
            if is_wide and all(
                self.made[each] <= {s["id"] for f in self.findings for s in f["seen"]} - wide for each in said
            ):
                assert finding["standing"] not in CLOSED
                assert finding["condition_state"] >= 3
            assert finding["standing"] not in CLOSED or finding["condition_state"] is None

    @invariant()
    def a_number_or_id_names_one_crack(self):
        assert len({(f["bridge"], f["number"]) for f in self.findings}) == len(self.findings)
        for f in self.findings:
            self.founders.setdefault((f["bridge"], f["number"]), (f["seen"][0]["id"], f["id"]))
        with self.store.reading() as session:
            for (bridge, number), (founder, finding_id) in self.founders.items():
                sighting = session.get_one(SightingRow, founder)
                if sighting.finding_id and sighting.frame.bridge == bridge:
                    assert numbered(session, bridge, number).id == sighting.finding_id
                    led_to = finding_by_id(session, finding_id)
                    assert led_to.id == sighting.finding_id or led_to.bridge != bridge

    @invariant()
    def alerts_follow_their_finding(self):
        with self.store.reading() as session:
            standing = session.scalars(select(AlertRow).where(AlertRow.closed_at.is_(None))).all()
        by_id = {f["id"]: f for f in self.findings}
        assert len({(each.finding_id, each.kind) for each in standing}) == len(standing)
        for alert in standing:
            finding = by_id[alert.finding_id]
            assert (alert.bridge, finding["standing"] in CLOSED) == (finding["bridge"], False)
            assert alert.text.startswith(f"{finding['bridge']}: finding {finding['number']} ")
            assert alert.kind != "crack" or f"state {finding['condition_state']};" in alert.text
        due = {f["id"] for f in self.findings if (f["condition_state"] or 0) > max(2, f["rated_state"] or 0)}
        assert due <= {each.finding_id for each in standing if each.kind == "crack"}

    @invariant()
    def what_is_stored_is_what_a_fresh_look_gives(self):
        with self.store.writing() as session:
            for bridge in session.scalars(select(BridgeRow)).all():
                own = [f for f in self.findings if f["bridge"] == bridge.id]
                assert bridge.findings == sum(f["standing"] not in CLOSED for f in own)
                assert bool(bridge.inspected_on) == any(
                    f.bridge == bridge.id and not f.withdrawn for f in self.photos()
                )
                derive.refresh(session, bridge, [f["id"] for f in own])
            assert list(describe_findings(session, worst_findings(session))) == self.findings


TestTwoReviewers = TwoReviewers.TestCase
TestTwoReviewers.settings = settings(
    max_examples=int(os.environ.get("SPANWATCH_TEST_RUNS", 5)),
    stateful_step_count=25,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
