"""Give verdicts: one at a time by keyboard, or many at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import streamlit as st

from spanwatch_cloud.actions import tiles, verdicts
from spanwatch_cloud.queries import review
from spanwatch_cloud.queries.findings import Finding
from spanwatch_cloud.queries.values import Snapshot
from spanwatch_cloud.reports import pictures
from spanwatch_dashboard.parts import html, inputs
from spanwatch_dashboard.parts.context import PageContext, on_click, tell
from spanwatch_dashboard.parts.entries import VERDICTS, enter
from spanwatch_dashboard.parts.findings import finding_link, state_badges
from spanwatch_shared.console import count

_IN_GRID = 24
_STANDINGS = {None: "Waiting for review", "unsure": "Unsure", "confirmed": "Confirmed", "rejected": "Not a crack"}
_STATES = {3: "State 3", 2: "State 2", 1: "State 1", 0: "Not rated"}


@dataclass
class _Sitting:
    done: list[list[int]] = field(default_factory=list)
    """The verdicts of each step, for undoing."""
    skipped: set[str] = field(default_factory=set)
    skipped_frames: set[int] = field(default_factory=set)
    turn: int = 0

    def in_turn(self, act: Callable[[], None]) -> Callable[[], None]:
        """A button's key still works while the next item is being drawn, and must not change the last verdict."""
        turn = self.turn

        def once() -> None:
            if self.turn == turn:
                self.turn += 1
                act()

        return on_click(once)

    def unskip(self) -> None:
        self.skipped, self.skipped_frames = set(), set()


def draw(context: PageContext) -> None:
    sitting: _Sitting = st.session_state.setdefault("sitting", _Sitting())
    name, which, how = st.columns([2, 3, 2], vertical_alignment="bottom")
    with which:
        bridge = inputs.choose_bridge(context, "review", none="All bridges")
    layout = how.segmented_control(
        "Layout",
        ("One at a time", "Grid"),
        default="One at a time",
        required=True,
        label_visibility="hidden",
        key="layout",
        bind="query-params",
    )
    with context.reading():
        with name:
            html.title("Review", f"{count(context.read(review.backlog, bridge), 'finding')} waiting")
        with st.container(key=f"layout-{layout}"):
            (_draw_grid if layout == "Grid" else _draw_next)(context, sitting, bridge)
        _draw_misses(context.read(review.misses))


def _draw_next(context: PageContext, sitting: _Sitting, bridge: str | None) -> None:
    with (claims := context.site.claims).lock:
        taken = claims.of_others(context.person.name)
        findings = context.read(review.to_review, context.chosen, bridge, 1, skipped={*sitting.skipped, *taken})
        if findings := findings or context.read(review.to_review, context.chosen, bridge, 1, skipped=sitting.skipped):
            claims.take(context.person.name, findings[0].id)
    audit_due = not findings or review.audit_is_due(len(sitting.done))
    if audit := audit_due and context.read(review.next_audit, bridge, sitting.skipped_frames):
        run: Callable[..., int] = context.run
        record_verdict = partial(run, tiles.record_tile_verdict, audit.frame_id, audit.tile)
        skip = partial(sitting.skipped_frames.add, audit.frame_id)
        _draw_keys(context, sitting, f"{audit.frame_id}-{audit.tile}", record_verdict, skip, False)
        _draw_audit(context, audit)
    elif findings:
        record_verdict = partial(enter, context, context.read(review.snapshot, findings[0].id), verdicts.record_verdict)
        _draw_keys(context, sitting, findings[0].id, record_verdict, partial(sitting.skipped.add, findings[0].id), True)
        if other := taken.get(findings[0].id):
            html.notice(f"No other finding waits, and {other} is looking at this one too.", "warn")
        _draw_finding(context, findings[0])
    else:
        said = "Only those that you skipped are left." if sitting.skipped else "Nothing waits for review."
        html.notice(html.join([said, html.link("Upload a flight", "upload"), "to get more."]), "good")
        _draw_undo(context, sitting)
        if sitting.skipped or sitting.skipped_frames:
            st.button("Show those that I skipped", on_click=sitting.unskip)


def _draw_keys(
    context: PageContext,
    sitting: _Sitting,
    item: str,
    record_verdict: Callable[..., int],
    skip: Callable[[], None],
    reasons: bool,
) -> None:
    """Draw buttons that belong to their item, so that a key pressed twice never judges one that was not shown."""

    def button(label: str, shortcut: str, *verdict: str, small: bool = False) -> None:
        record = sitting.in_turn(lambda: sitting.done.append([record_verdict(*verdict)]))
        key = f"{item}-{sitting.turn}-{shortcut}"
        st.button(label, key, on_click=record, shortcut=shortcut, type="tertiary" if small else "secondary")

    with st.container(horizontal=True):
        button("Crack", "Y", "crack")
        button("Not a crack", "N", "not-crack")
        button("Unsure", "U", "unsure")
        st.button("Skip", f"{item}-{sitting.turn}-skip", on_click=sitting.in_turn(skip), shortcut="S")
        _draw_undo(context, sitting)
    with st.container(horizontal=True, vertical_alignment="center"):
        if reasons:
            st.caption("Not a crack, but:", width="content")
        for number, lookalike in enumerate(verdicts.LOOKALIKES if reasons else (), 1):
            button(lookalike.capitalize(), str(number), "not-crack", lookalike, small=True)


def _draw_undo(context: PageContext, sitting: _Sitting) -> None:
    def undo() -> None:
        for verdict_id in sitting.done.pop():
            context.run(tiles.undo, verdict_id)

    st.button("Undo", f"undo-{sitting.turn}", on_click=sitting.in_turn(undo), shortcut="Z", disabled=not sitting.done)


def _draw_finding(context: PageContext, finding: Finding) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        photo = context.read(review.photo_of, finding.shown)
        html.heading(finding_link(finding), html.join([finding.bridge_name, finding.place, photo], " · "))
        again = html.badge(finding.verdict, "warn") if finding.standing != "new" else None
        html.show(state_badges(finding), finding.width, again)
        st.image(context.read(pictures.place_of, finding.shown, 480), width="stretch")
        traced = st.toggle("Trace", True)
    left.image(context.read(pictures.close_up, finding.shown, traced, (720, 460)))


def _draw_audit(context: PageContext, audit: review.Audit) -> None:
    left, right = st.columns([3, 2], gap="large")
    left.image(audit.jpeg, width=460)
    with right:
        photo = html.link(audit.photo_name, "photo", id=audit.frame_id)
        html.heading("A random check", html.join([audit.bridge_name, photo], " · "))
        html.show("The model saw no crack in this tile. Do you? Your answers show how much it misses.")
        st.image(context.read(pictures.overview, audit.frame_id, [audit.tile], most_px=480), width="stretch")


def _draw_grid(context: PageContext, sitting: _Sitting, bridge: str | None) -> None:
    first, second, third = st.columns(3)
    standing = first.selectbox("Show", _STANDINGS, format_func=_STANDINGS.__getitem__)
    state = second.selectbox("Condition", _STATES, None, _STATES.__getitem__, placeholder="Any")
    most_score = third.slider("The model is at most this sure (%)", 75, 100, 100) / 100
    key = f"grid-{hash((bridge, standing, state, most_score))}"
    query = partial(review.to_review, standing=standing, state=state, most_score=most_score)
    findings = context.read(query, context.chosen, bridge, _IN_GRID + 1, _IN_GRID * inputs.page_of(key))
    shown = findings[:_IN_GRID]
    if not shown:
        html.notice("No finding matches. Try other filters.")
    with st.container(horizontal=True, vertical_alignment="center"):
        turn = hash((len(sitting.done), *(each.id for each in shown)))
        every_one = st.checkbox("Tick all", key=f"all-{turn}")
        boxes = {context.read(review.snapshot, each.id): f"tick-{each.id}-{turn}-{every_one}" for each in shown}
        for label, kind in VERDICTS.items():
            record = on_click(_record_ticked, context, sitting, boxes, kind)
            st.button(label, f"bulk-{kind}", on_click=record, disabled=not shown)
        _draw_undo(context, sitting)
    with st.container(horizontal=True):
        for finding, box in zip(shown, boxes.values(), strict=True):
            with st.container(width=192, gap=None):
                st.image(context.read(pictures.close_up, finding.shown, True, (256, 224)), width=192)
                st.checkbox(f"Finding {finding.number}", every_one, box)
                html.note(html.link(f"{finding.bridge} · {finding.width}", "finding", id=finding.id))
    inputs.pager(key, len(findings), _IN_GRID)


def _record_ticked(context: PageContext, sitting: _Sitting, boxes: dict[Snapshot, str], kind: str) -> None:
    if not (ticked := [shown for shown, box in boxes.items() if st.session_state.get(box)]):
        tell("Tick some findings first.", "warn")
        return
    sitting.done.append(made := [])
    for shown in ticked:  # one that fails costs no other
        on_click(lambda each: made.append(enter(context, each, verdicts.record_verdict, kind)), shown)()


def _draw_misses(misses: review.Misses) -> None:
    if not misses.audited:
        html.note(
            "Every sixth item is a random tile that the model passed over. Your answers will show its miss rate here."
        )
        return
    said = f"Of {count(misses.audited, 'random tile')} that the model passed over, {misses.cracked:,} showed a crack."
    if misses.share and misses.audited >= review.FEWEST_AUDITS:
        low, best, high = misses.share
        said += f" That implies a miss rate of {best:.0%} of cracked tiles (90% interval: {low:.0%} to {high:.0%})."
    elif misses.audited < review.FEWEST_AUDITS:
        said += f" The miss rate shows from {review.FEWEST_AUDITS}."
    html.note(said)
