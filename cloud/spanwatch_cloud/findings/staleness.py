"""What a page showed of a finding, so that whoever acts on it can be told what has changed since."""

from dataclasses import dataclass

from sqlalchemy.orm import Session

from spanwatch_cloud.findings.history import History, read_history
from spanwatch_cloud.findings.wording import verdict_of
from spanwatch_cloud.store.findings import find_finding
from spanwatch_cloud.store.preferences import preferences
from spanwatch_shared.console import count

_NAMED = 5


@dataclass(frozen=True)
class Snapshot:
    finding_id: str
    numbers: frozenset[int]
    sightings: frozenset[str]
    entries: frozenset[int]

    @classmethod
    def of(cls, history: History) -> "Snapshot":
        return cls(
            history.finding_id,
            frozenset(each.id for each in history.record.numbers),
            frozenset(each.id for each in history.sightings),
            frozenset(each.id for each in history.record.entries),
        )


def changes_since(session: Session, shown: Snapshot, by: str) -> list[str]:
    """Say what others have entered, and what photos have come, since the snapshot."""
    history, chosen = read_history(session, find_finding(session, shown.finding_id).id), preferences(session)
    others = [each for each in history.record.entries if each.id not in shown.entries and each.by != by]
    changes = [f"{each.by} entered “{verdict_of(each, chosen)}”" for each in others[-_NAMED:]]
    if photos := {each.frame_id for each in history.sightings if each.id not in shown.sightings}:
        changes.append(f"{count(len(photos), 'new photo')} of it came")
    if left := shown.sightings.difference(each.id for each in history.sightings):
        changes.append(f"{count(len(left), 'sighting')} left it")
    return changes
