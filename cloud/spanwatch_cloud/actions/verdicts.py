"""What a person may say of a finding."""

import secrets
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.findings import derive
from spanwatch_cloud.findings.grouping import regroup
from spanwatch_cloud.findings.history import History
from spanwatch_cloud.findings.standing import JUDGEMENTS, in_force, not_undone
from spanwatch_cloud.store.findings import find_finding
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, SightingRow, VerdictRow, now
from spanwatch_shared.errors import SpanwatchError

LOOKALIKES = ("joint", "formwork line", "shadow", "stain", "cable or twig", "edge", "other")
MAX_NOTE_CHARS = 2000


def judge(session: Session, by: Person, finding_id: str, kind: str, text: str | None = None) -> VerdictRow:
    """`kind` is crack, not-crack or unsure. `text` may say what it is instead."""
    if kind not in JUDGEMENTS[:3]:
        raise SpanwatchError(f"a verdict is one of {', '.join(JUDGEMENTS[:3])}")
    return _say(session, by, finding_id, kind, JUDGEMENTS, text=_clean(text))


def mark_repaired(session: Session, by: Person, finding_id: str, on: date | None = None) -> VerdictRow:
    """It reopens if a photo from after that day shows it. Photos from before may still arrive."""
    today = now().astimezone(preferences(session).zone).date()
    if on and on > today:
        raise SpanwatchError("the day of a repair cannot be in the future")
    as_of = f"{on} 24" if on and on < today else f"{now().astimezone(preferences(session).zone):%Y-%m-%d %H:%M:%S.%f}"
    return _say(session, by, finding_id, "repaired", JUDGEMENTS, as_of=as_of)


def rate(session: Session, by: Person, finding_id: str, state: int | None) -> VerdictRow:
    """None gives the suggestion its place back."""
    if state not in (None, 1, 2, 3, 4):
        raise SpanwatchError("a condition state is 1, 2, 3 or 4")
    return _say(session, by, finding_id, "rating", ["rating"], value=state)


def read_gauge(session: Session, by: Person, finding_id: str, width_mm: float | None) -> VerdictRow:
    if width_mm is not None and not 0 < width_mm <= 500:
        raise SpanwatchError("a gauge reading must be above 0 and up to 500 mm")
    return _say(session, by, finding_id, "gauge", ["gauge"], value=width_mm)


def add_note(session: Session, by: Person, finding_id: str, text: str) -> VerdictRow:
    if not (note := _clean(text)):
        raise SpanwatchError("the note is empty")
    return _say(session, by, finding_id, "note", [], text=note)


def undo(session: Session, by: Person, verdict_id: int) -> None:
    """What it replaced is in force again. Both stay in the history."""
    by.require("reviewer")
    verdict = session.get_one(VerdictRow, verdict_id)
    if verdict.by != by.name:
        by.require("admin")
    others = session.scalars(select(VerdictRow).where(VerdictRow.frame_id == verdict.frame_id)).all()
    if verdict.kind in ("merge", "split") or verdict not in not_undone(others):
        raise SpanwatchError("that cannot be undone")
    place = {"frame_id": verdict.frame_id, "tiles": verdict.tiles, "sighting_id": verdict.sighting_id}
    said = {"kind": "undo", "text": verdict.kind, "settles": [verdict.id], "model_id": verdict.model_id}
    session.add(VerdictRow(**place, **said, by=by.name, at=now()))
    if verdict.sighting_id and (sighting := session.get(SightingRow, verdict.sighting_id)):
        derive.refresh_frames(session, sighting.frame.bridge, [sighting.frame_id], recount=False)


def merge(session: Session, by: Person, finding_ids: Sequence[str]) -> FindingRow:
    bridge, findings = _locked(session, by, finding_ids)
    if len(findings) < 2:
        raise SpanwatchError("name at least two findings that are not one already")
    _add(session, by, findings[0], "merge", text=", ".join(str(each.number) for each in findings))
    return _pin(
        session, bridge, [sighting for finding in findings for sighting in History(session, finding.id).sightings]
    )[0]


def keep_apart(session: Session, by: Person, finding_ids: Sequence[str]) -> None:
    """Turn down a suggested merge."""
    bridge, findings = _locked(session, by, finding_ids)
    if len(findings) < 2:
        raise SpanwatchError("name at least two findings that are not one already")
    for finding in findings:
        _add(
            session,
            by,
            finding,
            "split",
            text=f"not the same as {', '.join(str(f.number) for f in findings if f != finding)}",
        )
    _pin(session, bridge, *(History(session, finding.id).sightings for finding in findings))


def split(session: Session, by: Person, sighting_ids: Collection[str]) -> FindingRow:
    """These sightings leave their finding, and become one of their own. Returns that."""
    sighting_ids = {each.strip().lower() for each in sighting_ids}
    bridge, (finding, *others) = _locked(session, by, list(sighting_ids))
    sightings = History(session, finding.id).sightings
    leaving, staying = ([each for each in sightings if (each.id in sighting_ids) == side] for side in (True, False))
    if others or not staying or not leaving:
        raise SpanwatchError("name some of one finding's sightings, but not all")
    for side in (leaving, staying):
        _add(session, by, finding, "split", side[0], text=f"finding {finding.number} in two")
    return next(each for each in _pin(session, bridge, leaving, staying) if each.id == leaving[0].finding_id)


def _locked(session: Session, by: Person, finding_ids: Sequence[str]) -> tuple[BridgeRow, list[FindingRow]]:
    """They are read again under the lock, since a worker may have merged them meanwhile."""
    by.require("reviewer")
    if len(bridges := {find_finding(session, each).bridge for each in finding_ids}) != 1:
        raise SpanwatchError("name findings of one bridge")
    bridge = derive.lock_bridge(session, bridges.pop())
    session.expire_all()
    return bridge, list(dict.fromkeys(find_finding(session, each) for each in finding_ids))


def _pin(session: Session, bridge: BridgeRow, *groups: list[SightingRow]) -> list[FindingRow]:
    act = secrets.token_hex(8)  # which the pins of groups that were set apart share
    for side, group in enumerate(groups):
        for sighting in group:
            sighting.pin = f"{act}-{side}"
    left = {sighting.finding_id for group in groups for sighting in group if sighting.finding_id}
    findings = regroup(session, bridge, [], left)
    derive.refresh(session, bridge, [finding.id for finding in findings])
    return findings


def _say(session: Session, by: Person, finding_id: str, kind: str, replaces: Sequence[str], **said: Any) -> VerdictRow:
    bridge, (finding,) = _locked(session, by, [finding_id])
    history = History(session, finding.id)
    said.setdefault("as_of", history.sightings[-1].frame.inspection)
    said["was_growing"] = bool(finding.growing)
    verdict = _add(
        session, by, finding, kind, settles=[each.id for each in in_force(history.verdicts, *replaces)], **said
    )
    derive.refresh(session, bridge, [finding.id])
    return verdict


def _add(
    session: Session, by: Person, finding: FindingRow, kind: str, on: SightingRow | None = None, **said: Any
) -> VerdictRow:
    on = on or session.get_one(SightingRow, finding.shown)
    place = {"frame_id": on.frame_id, "tiles": on.tiles, "sighting_id": on.id, "model_id": on.frame.model_id}
    session.add(verdict := VerdictRow(**place, kind=kind, by=by.name, at=now(), **said))
    session.flush()
    return verdict


def _clean(text: str | None) -> str | None:
    if len(text or "") > MAX_NOTE_CHARS:
        raise SpanwatchError(f"a note can have {MAX_NOTE_CHARS:,} characters")
    return "".join(each for each in (text or "").strip() if each.isprintable() or each == "\n") or None
