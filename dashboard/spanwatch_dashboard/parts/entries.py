"""Make an entry on a finding as a page showed it, and say what others did meanwhile."""

from collections.abc import Callable

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings.staleness import Snapshot, changes_since
from spanwatch_cloud.findings.wording import STANDINGS, state_of
from spanwatch_cloud.store.database import Session
from spanwatch_cloud.store.findings import find_finding
from spanwatch_cloud.store.tables import EntryRow, FindingRow
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.context import PageContext, tell
from spanwatch_dashboard.parts.findings import finding_link


def enter(context: PageContext, shown: Snapshot, action: Callable[..., EntryRow], *arguments: object) -> EntryRow:
    def run(session: Session, by: Person) -> tuple[list[str], EntryRow, FindingRow]:
        changes = changes_since(session, shown, by.name)
        return changes, action(session, by, shown, *arguments), find_finding(session, shown.finding_id)

    changes, entry, finding = context.attempt(run)
    if changes:
        said = f"changed while you looked at it: {'; '.join(changes)}. Your entry is recorded too."
        now = f"It now stands as “{STANDINGS[finding.standing]}” ({state_of(finding)})."
        tell(html.join([finding_link(finding), said, now]), "warn")
    return entry
