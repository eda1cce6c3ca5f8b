"""What the report's sections say alike of a finding."""

from spanwatch_cloud.findings import wording
from spanwatch_cloud.reports.pdf.entries import ReportedFinding
from spanwatch_cloud.reports.pdf.layout import ALARM, STRONG, Cell, text
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.tables import Placed


def place(thing: Placed) -> str:
    return wording.place_of(thing) or "place not given"


def state(entry: ReportedFinding) -> Cell:
    return text(wording.state_of(entry.finding), ALARM) if entry.serious else wording.state_of(entry.finding)


def change(entry: ReportedFinding) -> Cell:
    if entry.change:
        return text(entry.change, ALARM if entry.finding.growing else STRONG)
    if len(entry.history.visits) > 1 or entry.finding.unchanged_on:
        return "none found"
    return "first traced" if entry.is_new else "no earlier visit"


def standing(entry: ReportedFinding) -> str:
    return wording.standing_of(entry.finding)


def verdict(entry: ReportedFinding, chosen: Preferences, signed: bool = True) -> str:
    finding, said = entry.finding, standing(entry)
    if signed and finding.verdict_at and finding.standing not in ("reopened", "disputed"):
        said += f" ({finding.verdict_by}, {wording.local(finding.verdict_at, chosen)})"
    if repair := entry.repaired_later:
        said += f"; since {wording.verdict_of(repair, chosen)}" + (f" ({repair.by})" if signed else "")
    return said
