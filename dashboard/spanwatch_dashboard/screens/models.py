"""Which model is in use, how well it does, and retraining."""

import streamlit as st

from spanwatch_cloud.actions import jobs
from spanwatch_cloud.actions.models import use_stored_model
from spanwatch_cloud.actions.setup import set_preferences
from spanwatch_cloud.queries import models
from spanwatch_cloud.queries.jobs import MODEL_KINDS, UNFINISHED, list_jobs
from spanwatch_cloud.queries.values import count_outdated
from spanwatch_dashboard.parts import html, scripts
from spanwatch_dashboard.parts.context import PageContext, on_click, sentence, telling
from spanwatch_dashboard.parts.jobs import draw_button, draw_progress
from spanwatch_shared.console import count
from spanwatch_shared.errors import SpanwatchError

_LISTED, _COUNTED = 12, 10_000
_SCHEDULES = {0: "Never", 1: "Every day", 7: "Every week", 30: "Every month"}


def draw(context: PageContext) -> None:
    html.title("Models", "Verdicts teach the model your concrete. No photo is sent again, and no device changes.")
    with context.reading() as session:
        versions, outdated = models.versions(session, _LISTED), count_outdated(session, _COUNTED)
        rows = [_row(each, models.track_record(session, each)) for each in versions]
        warnings = models.drift_warnings(session)
        busy = any(job.state in UNFINISHED for job in list_jobs(session, *MODEL_KINDS, most=1))
    with st.container():
        for warning in warnings:
            html.notice(warning, "warn")
    if context.person.may("admin"):
        _draw_buttons(context, outdated, busy)
    st.fragment(_draw_job)(context, busy)
    if not versions:
        html.notice(html.join(["No model has been used yet.", html.link("Upload a flight", "upload"), "to begin."]))
        return
    html.heading("Versions")
    html.table(("Model", "Fitted on", "Against the one before", "Precision by review", "Recall by review"), rows)
    html.note(
        "Precision is the share of its judged findings that were confirmed. Review begins with the least sure, so it",
        "is at its lowest at first. Recall is the share of cracked tiles that it finds, as the random checks imply.",
        "Brackets are 90% intervals. Two models are compared on data that neither was fitted on.",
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


def _draw_buttons(context: PageContext, outdated: int, busy: bool) -> None:
    days = context.chosen.retrain_every_days
    schedules = {days: f"Every {days} days"} | _SCHEDULES
    photos = count(outdated, "older photo") if outdated else "older photos"
    if outdated == _COUNTED:
        photos += " or more"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ask = context.bound(jobs.ask_for)
        st.button("Retrain now", on_click=on_click(ask, "retrain"), type="primary", disabled=busy)
        st.button(f"Rescore {photos}", on_click=on_click(ask, "rescore"), disabled=busy or not outdated)
        options = sorted(schedules)
        chosen = st.selectbox("Retrain by itself", options, options.index(days), schedules.__getitem__, width=200)
    if chosen != days:
        with telling("Saved."):
            context.attempt(set_preferences, retrain_every_days=chosen)


def _draw_job(context: PageContext, was_busy: bool) -> None:
    scripts.keep_refreshing()
    try:
        with context.reading() as session:
            latest = list_jobs(session, *MODEL_KINDS, most=1)
    except SpanwatchError as error:
        html.notice(sentence(error), "bad")
        return
    for job in latest:
        if (busy := job.state in UNFINISHED) != was_busy:
            st.rerun()
        if busy:
            draw_progress(job.progress, f"{job.message.capitalize()}…")
        else:
            asked = html.faint(f"{job.kind.capitalize()}, asked for by {job.by} {html.ago(job.asked_at)}")
            tone = "plain" if job.state == "done" else "warn"
            html.notice(html.lines(asked, *map(sentence, job.message.splitlines())), tone)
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
            f"error {comparison.error}",
            f"AUC {comparison.auc}",
            f"recall {comparison.recall}",
            comparison.false_alarms and f"false alarms {comparison.false_alarms}",
            html.faint(f"on other concrete {comparison.base_auc}"),
            comparison.objection and html.faint(sentence(comparison.objection)),
        ),
        _share(record.precision, count(record.judged, "finding"), "no verdicts yet"),
        _share(record.recall, count(record.audited, "random check"), "too few random checks"),
    )


def _share(interval: tuple[float, ...], of: str, otherwise: str) -> html.Html:
    if not interval:
        return html.faint(otherwise)
    low, best, high = interval
    return html.lines(f"{best:.0%} ({low:.0%} to {high:.0%})", html.faint(f"from {of}"))
