"""What people's verdicts on a finding add up to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spanwatch_cloud.store.tables import VerdictRow

JUDGEMENTS = ("crack", "not-crack", "unsure", "repaired")
CLOSED = ("rejected", "repaired")
TO_REVIEW = ("new", "reopened", "disputed")
OUTGROWN = 3
"""If a new model sees over so many times the tiles that were rejected, they are put to a person again."""
_STANDINGS = {"crack": "confirmed", "not-crack": "rejected", "unsure": "unsure", "repaired": "repaired"}


@dataclass(frozen=True)
class Standing:
    name: str
    verdict: VerdictRow | None
    rating: VerdictRow | None
    gauge: VerdictRow | None


def not_undone(verdicts: Sequence[VerdictRow]) -> list[VerdictRow]:
    undone = {each for verdict in verdicts if verdict.kind == "undo" for each in verdict.settles}
    return [verdict for verdict in verdicts if verdict.kind != "undo" and verdict.id not in undone]


def in_force(verdicts: Sequence[VerdictRow], *kinds: str) -> list[VerdictRow]:
    """Oldest first. There are several only if findings that had been judged apart became one."""
    made = not_undone(verdicts)
    replaced = {each for verdict in made for each in verdict.settles}
    for verdict in reversed(verdicts):  # undoing one that was itself replaced brings nothing back
        if verdict.id in replaced:
            replaced.update(verdict.settles)
    return [verdict for verdict in made if verdict.kind in kinds and verdict.id not in replaced]


def last_repair(verdicts: Sequence[VerdictRow]) -> str:
    """Its day, or nothing."""
    return max((verdict.as_of or "" for verdict in not_undone(verdicts) if verdict.kind == "repaired"), default="")


def standing_of(verdicts: Sequence[VerdictRow], last_seen: str, outgrown: Callable[[VerdictRow], bool]) -> Standing:
    judgements = in_force(verdicts, *JUDGEMENTS)
    decided = [verdict for verdict in judgements if verdict.kind != "unsure"] or judgements
    latest = decided[-1] if decided else None
    name = _STANDINGS[latest.kind] if latest else "new"
    if len({verdict.kind == "not-crack" for verdict in decided}) > 1:
        name = "disputed"
    elif latest and (
        last_seen > (latest.as_of or "") if name == "repaired" else name == "rejected" and outgrown(latest)
    ):
        name = "reopened"
    repairs = [verdict.id for verdict in not_undone(verdicts) if verdict.kind == "repaired"]
    since_repair = [verdict for verdict in verdicts if verdict.id > max(repairs, default=0)]
    rating, gauge = (  # of findings that became one, the worse
        max(in_force(since_repair, kind), key=lambda verdict: verdict.value or 0, default=None)
        for kind in ("rating", "gauge")
    )
    return Standing(name, latest, rating, gauge)


def undoable(verdicts: Sequence[VerdictRow], by: str) -> VerdictRow | None:
    """That person's latest. A merge is undone by a split, and a split by a merge."""
    return next((v for v in reversed(not_undone(verdicts)) if v.by == by and v.kind not in ("merge", "split")), None)
