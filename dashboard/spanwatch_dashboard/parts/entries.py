"""Make an entry on a finding as a page showed it, and say what others did meanwhile."""

from collections.abc import Callable
from typing import Any

from spanwatch_cloud.actions import entries
from spanwatch_cloud.queries.values import Snapshot
from spanwatch_cloud.queries.wording import CRACK, name_of, one
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.context import PageContext, tell
from spanwatch_dashboard.parts.findings import finding_link


def verdicts_on(*defects: str) -> dict[str, str]:
    """Give each verdict's kind by its button's label, for findings of these defects."""
    defect, *others = dict.fromkeys(defects or [CRACK])
    yes, no = ("Confirm", "Reject") if others else (name_of(defect).capitalize(), f"Not {one(defect)}")
    return {yes: "crack", no: "not-crack", "Unsure": "unsure"}


def enter(context: PageContext, shown: Snapshot, action: Callable[..., Any], *arguments: object) -> int:
    entry_id, changes, finding = context.attempt(entries.enter, shown, action, *arguments)
    if changes:
        said = f"changed while you looked at it: {'; '.join(changes)}. Your entry is recorded too."
        now = f"It now stands as “{finding.verdict}” ({finding.condition})."
        tell(html.join([finding_link(finding), said, now]), "warn")
    return entry_id
