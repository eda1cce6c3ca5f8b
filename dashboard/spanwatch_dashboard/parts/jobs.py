"""A job's progress, and its buttons."""

import streamlit as st

from spanwatch_cloud.actions import jobs
from spanwatch_cloud.queries.jobs import RESUMABLE, UNFINISHED, Job
from spanwatch_dashboard.parts.context import PageContext, telling


def draw_progress(share: float, text: str) -> None:
    st.progress(share, f"{text} This goes on if you close the tab.")


def draw_button(context: PageContext, job: Job) -> None:
    """Draw Cancel or Resume, if either fits the job's state."""
    acts = ("Cancel", "Cancelled", UNFINISHED, jobs.cancel), ("Resume", "Resumed", RESUMABLE, jobs.resume)
    for label, done, states, action in acts:
        if job.state in states and st.button(label, key=f"{label}-job-{job.id}"):
            with telling(f"{done} the {job.kind} job."):
                context.attempt(action, job.id)
