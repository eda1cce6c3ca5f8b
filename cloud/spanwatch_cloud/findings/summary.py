"""Work out a finding's figures from its history."""

from sqlalchemy.orm import Session

from spanwatch_cloud.findings.condition import Limits, middle, suggest
from spanwatch_cloud.findings.history import History, length_px, widest, width_mm
from spanwatch_cloud.findings.standing import CLOSED, OUTGROWN, TO_REVIEW, Standing, last_repair, standing_of
from spanwatch_cloud.ingest.placing import PLACE_FIELDS
from spanwatch_cloud.reports.wording import photo_width
from spanwatch_cloud.store.tables import FindingRow, FrameRow, SightingRow, VerdictRow, now


def blank_finding(finding_id: str, bridge: str) -> FindingRow:
    texts = dict.fromkeys(("shown", "first_seen", "last_seen", "standing"), "")
    numbers = dict.fromkeys(("number", "sighting_count", "score", "tiles", "rank"), 0)
    return FindingRow(id=finding_id, bridge=bridge, verified=False, wider=False, **texts, **numbers)


def summarise(session: Session, finding: FindingRow, limits: Limits) -> History:
    history, was = History(session, finding.id), (finding.growing, finding.standing == "reopened")
    repaired = last_repair(history.verdicts)
    current, change = history.current(repaired), history.change(repaired)
    measured = widest(current)
    shown = measured or max(current, key=lambda each: (each.verified, length_px(each), each.score))
    finding.shown, finding.sighting_count = shown.id, len(history.sightings)
    finding.score, finding.tiles = max(each.score for each in current), max(len(each.tiles) for each in current)
    finding.verified = any(each.verified for each in current)
    finding.scaled = any(each.frame.mm_per_px for each in current)
    for field in PLACE_FIELDS:
        setattr(
            finding, field, next(filter(None, (getattr(s.frame, field) for s in reversed(history.sightings))), None)
        )
    finding.length_mm, finding.growing, finding.wider = history.length_mm(current), change.growing, change.wider
    _date(session, finding, history.sightings)

    def outgrown(verdict: VerdictRow) -> bool:
        """By the crack since then, or by what another model sees in the very photo that was judged."""
        judged = (s for s in history.sightings if (s.id, s.frame_id) == (verdict.sighting_id, verdict.frame_id))
        if any(each.frame.rescored and len(each.tiles) > OUTGROWN * len(verdict.tiles) for each in judged):
            return True
        if finding.last_seen <= (verdict.as_of or ""):
            return False
        earlier = [name for name in history.visits if name < (verdict.as_of or "")]
        return bool((history.change(max(earlier, default="")) if verdict.was_growing else change).growing)

    _take_verdicts(finding, standing_of(history.verdicts, finding.last_seen, outgrown))
    width = width_mm(measured) if measured else None
    finding.width_low_mm, finding.width_mm, finding.width_high_mm = width or (None, None, None)
    set_state(finding, limits)
    is_now = finding.growing, finding.standing == "reopened"
    if finding.standing in CLOSED:
        finding.news_at = None
    elif finding.news_at is None or any(new and not old for new, old in zip(is_now, was, strict=True)):
        finding.news_at = now()
    return history


def last_day(frame: FrameRow) -> str:
    """The last inspection at which its view still looked so."""
    return max(frame.inspection, frame.unchanged_on or "")


def _date(session: Session, finding: FindingRow, sightings: list[SightingRow]) -> None:
    finding.first_seen, finding.last_seen = sightings[0].frame.inspection, max(last_day(s.frame) for s in sightings)
    missing = {each.missed_in for each in sightings if each.missed_in}
    missed = max((last_day(session.get_one(FrameRow, each)) for each in missing), default="")
    finding.missed = missed if missed > finding.last_seen else None


def set_state(finding: FindingRow, limits: Limits) -> None:
    """A person's rating wins over their gauge, and that over the photos."""
    suggestion = suggest(limits, finding.material, photo_width(finding))
    finding.suggested_state, finding.state_low, finding.state_high = suggestion or (None, None, None)
    gauged = limits.state(finding.material, finding.gauge_mm) if finding.material and finding.gauge_mm else None
    finding.state = finding.rated_state or gauged or finding.suggested_state
    _order(finding)


def _take_verdicts(finding: FindingRow, standing: Standing) -> None:
    verdict, rating, gauge = standing.verdict, standing.rating, standing.gauge
    finding.standing = standing.name
    finding.verdict_by, finding.verdict_at = (verdict.by, verdict.at) if verdict else (None, None)
    finding.rated_state = int(rating.value) if rating and rating.value else None
    finding.gauge_mm = gauge.value if gauge else None


def _order(finding: FindingRow) -> None:
    size = finding.gauge_mm or (middle(width) if (width := photo_width(finding)) else finding.tiles / 1e5)
    severity = max(finding.state or 1.5, 2.5 if finding.growing else 0) + 0.2 * bool(finding.growing)
    finding.rank = (100 if finding.standing in CLOSED else 0) - severity - 0.1 * size / (1 + size)
    # What would change a bridge's rank comes first. Among equals, what the model is least sure of teaches most.
    urgency = {"disputed": 1, "reopened": 1}.get(finding.standing, 0) + severity + 0.4 * (1 - finding.score)
    finding.review_order = -urgency if finding.standing in TO_REVIEW else None
