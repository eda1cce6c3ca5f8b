"""Which model is in use, how well it does, and retraining."""

import streamlit as st

from spanwatch_cloud.actions import jobs
from spanwatch_cloud.actions.models import use_stored_model
from spanwatch_cloud.actions.setup import set_preferences
from spanwatch_cloud.assessment.comparison import ModelComparison, Pair
from spanwatch_cloud.queries import models
from spanwatch_cloud.queries.jobs import MODEL_KINDS, UNFINISHED, Job, list_jobs
from spanwatch_cloud.queries.values import count_outdated
from spanwatch_cloud.queries.wording import several
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.confirming import ask_button, confirmed
from spanwatch_dashboard.parts.context import PageContext, on_click, sentence, telling
from spanwatch_dashboard.parts.jobs import draw_button, draw_progress
from spanwatch_shared.console import count

_LISTED, _COUNTED = 12, 10_000
_BUSY_S, _QUIET_S = 2, 15
_SOURCES = {
    "shipped": "came with the release",
    "retrained": "has learnt from your verdicts",
    "trained": "was trained on labelled photos",
}
_MORE = "The model in use stays, and nothing is lost. Give more verdicts, in other photos and views, and retrain again."
_ADVICE = {
    "swapped": "Look through “Confirmed” and “Rejected” in the Review grid, and correct wrong verdicts.",
    "recall": "Look through “Rejected” in the Review grid for real defects. Confirm more faint ones, and retrain.",
    "other concrete": "Give verdicts on more kinds of surface, and retrain again.",
    "no better": _MORE,
    "false alarms": _MORE,
}
_SCHEDULES = {0: "Never", 1: "Every day", 7: "Every week", 30: "Every month"}


def draw(context: PageContext) -> None:
    html.title("Models", "Verdicts teach the model your concrete. No photo is sent again, and no device changes.")
    with context.reading() as session:
        versions, outdated = models.versions(session, _LISTED), count_outdated(session, _COUNTED)
        rows = [_row(each, models.track_record(session, each)) for each in versions]
        warnings, latest = models.drift_warnings(session), list_jobs(session, *MODEL_KINDS, most=1)
    busy = any(job.state in UNFINISHED for job in latest)
    context.refresh_every(_BUSY_S if busy else _QUIET_S)
    with st.container(key="standing"):
        for warning in warnings:
            html.notice(warning, "warn")
        _draw_standing(versions, outdated)
    with st.container(key="buttons"):
        if context.person.may("admin"):
            _draw_buttons(context, outdated, busy)
    with st.container(key="job"):
        for job in latest:
            _draw_job(context, job)
    if not versions:
        html.notice(html.join(["No model has been used yet.", html.link("Upload a flight", "upload"), "to begin."]))
        return
    html.heading("Versions")
    html.table(
        ("Model", "Fitted on", "Against the one before", "Its findings that were cracks", "Cracks that it finds"), rows
    )
    html.note(
        "The last two columns are precision and recall, with 90% intervals. The first comes from your verdicts, and is",
        "at its lowest at first, since review begins with the least sure. The second comes from the random checks.",
    )
    if context.person.may("admin") and (
        others := {v.id: f"{v.id} ({v.source}, {v.state})" for v in versions if not v.active}
    ):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            chosen = st.selectbox(
                "Switch or roll back", others, None, others.__getitem__, placeholder="Choose a model", width=380
            )
            if st.button("Put it to use", disabled=not chosen) and chosen:
                with telling(f"Model {chosen} is in use."):
                    context.attempt(use_stored_model, chosen)


def _draw_standing(versions: list[models.Version], outdated: int) -> None:
    """In plain words: which model is in use, how the last candidate did, and what to do next."""
    if not (active := next((each for each in versions if each.active), None)):
        return
    newest, used = max(versions, key=lambda each: each.added_at), _SOURCES[active.source]
    lost = newest.trial if newest.state == "not promoted" else None
    if lost:
        advice = _ADVICE[lost.failed_check or ""]
    elif outdated:
        advice = "Rescore the older photos, so that all are judged by the same model."
    else:
        advice = "Give verdicts on the Review page, random checks included. Retrain after about fifty new ones."
    html.facts(
        [
            ("In use", f"Model {active.id}, which {used}."),
            ("What changed", active.trial and _change(active.trial)),
            ("Last candidate", lost and f"Model {newest.id} is not used, since {lost.objection}. {_change(lost)}"),
            ("What to do next", advice),
        ]
    )


def _change(comparison: ModelComparison) -> str:
    def share(pair: Pair, of: str) -> str:
        return f"{pair.candidate:.0%} of the {of} (before: {pair.active:.0%})"

    false = f", and {share(comparison.false_alarms, 'false alarms')}" if comparison.false_alarms else ""
    tried = count(comparison.verdicts_held_out, comparison.unit)
    if iou := comparison.iou:
        finds = share(comparison.recall, f"outlined {several(comparison.defect)}")
        agree = f"{iou.candidate:.0%} (before: {iou.active:.0%})"
        return f"Tried on {tried} that it had not learnt from, it finds {finds}, and the outlines overlap by {agree}."
    return (
        f"Tried on {tried} that it had not learnt from, it flags {share(comparison.recall, 'confirmed cracks')}{false}."
    )


def _draw_buttons(context: PageContext, outdated: int, busy: bool) -> None:
    days = context.chosen.retrain_every_days
    schedules = {days: f"Every {days} days"} | _SCHEDULES
    photos = count(outdated, "older photo") if outdated else "older photos"
    if outdated == _COUNTED:
        photos += " or more"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ask = context.bound(jobs.ask_for)
        st.button(
            "Retrain now",
            on_click=on_click(ask, "retrain", done="Retraining has begun."),
            type="primary",
            disabled=busy,
        )
        ask_button(f"Rescore {photos}", None, disabled=busy or not outdated)
        options = sorted(schedules)
        chosen = st.selectbox("Retrain by itself", options, options.index(days), schedules.__getitem__, width=200)
    if confirmed(f"Rescore {photos}", None, "Findings that no one has judged go if this model does not see them."):
        with telling("Rescoring has begun."):
            ask("rescore")
    if chosen != days:
        with telling("Saved."):
            context.attempt(set_preferences, retrain_every_days=chosen)


def _draw_job(context: PageContext, job: Job) -> None:
    if job.state in UNFINISHED:
        draw_progress(job.progress, f"{job.message.capitalize()}…")
    else:
        asked = html.faint(f"{job.kind.capitalize()}, asked for by {job.by} {html.ago(job.asked_at)}")
        said = (
            line for line in job.message.splitlines() if not line.startswith("from ")
        )  # its figures are in the table
        html.notice(html.lines(asked, *map(sentence, said)), "plain" if job.state == "done" else "warn")
    if context.person.may("admin"):
        draw_button(context, job)


def _row(version: models.Version, record: models.TrackRecord) -> tuple[object, ...]:
    comparison, event = version.trial, f"put to use by {version.promoted_by}," if version.promoted_at else "added"
    return (
        html.lines(
            html.join([version.id, html.badge(version.state, "good" if version.active else "plain")]),
            html.faint(f"{version.source}, for recipe {version.recipe}"),
            html.faint(f"{event} {record.since}"),
        ),
        version.data,
        comparison
        and html.lines(
            _change(comparison),
            html.tag("details", html.tag("summary", html.faint("Figures")), html.faint(comparison.figures)),
        ),
        _share(record.precision, count(record.judged, "finding"), "no verdicts yet"),
        _share(record.recall, count(record.audited, "random check"), "too few random checks"),
    )


def _share(interval: tuple[float, ...], of: str, otherwise: str) -> html.Html:
    if not interval:
        return html.faint(otherwise)
    low, best, high = interval
    return html.lines(f"{best:.0%} ({low:.0%} to {high:.0%})", html.faint(f"from {of}"))
