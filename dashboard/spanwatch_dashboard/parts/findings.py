"""How findings and bridges are marked in lists."""

from collections.abc import Iterable

from spanwatch_cloud.findings import ranking, wording
from spanwatch_cloud.findings.standing import CLOSED
from spanwatch_cloud.queries.bridges import PhotoCounts
from spanwatch_cloud.store.preferences import Preferences
from spanwatch_cloud.store.tables import BridgeRow, FindingRow
from spanwatch_dashboard.parts import html
from spanwatch_dashboard.parts.html import Html
from spanwatch_shared.console import count

_STATE_TONES = {None: "plain", 1: "good", 2: "warn", 3: "bad", 4: "bad"}
_GROUP_TONES = dict(zip(ranking.GROUPS, ("bad", "bad", "bad", "warn", "plain", "plain", "good", "good"), strict=True))


def state_badges(finding: FindingRow) -> Html:
    change = wording.change_of(finding)
    if finding.standing in CLOSED:
        return html.badge(wording.STANDINGS[finding.standing], "plain")
    return html.join(
        [
            html.badge(wording.state_of(finding), _STATE_TONES[finding.state]),
            change and html.badge(change, "bad" if finding.growing else "warn"),
            None if finding.verified else html.badge("unverified: pixels are missing", "warn"),
        ]
    )


def bridge_badge(bridge: BridgeRow) -> Html:
    return html.badge(ranking.reason(bridge), _GROUP_TONES[ranking.group_of(bridge)])


def finding_link(finding: FindingRow) -> Html:
    return html.link(f"Finding {finding.number}", "finding", id=finding.id)


def last_seen(finding: FindingRow, bridge: BridgeRow) -> Html:
    since = {"not seen": f"not seen on {(finding.missed or '')[:10]}", "not inspected": "not inspected since"}
    return html.lines(
        html.tag("time", finding.last_seen[:10]), html.faint(since.get(wording.presence_of(finding, bridge)))
    )


def finding_table(findings: Iterable[FindingRow], bridge: BridgeRow, chosen: Preferences) -> None:
    rows = (
        (
            finding_link(each),
            wording.place_of(each) or html.faint("not given"),
            state_badges(each),
            wording.width_of(each, chosen),
            wording.extent(each.length_mm, chosen),
            last_seen(each, bridge),
            html.faint(wording.STANDINGS[each.standing]),
        )
        for each in findings
    )
    html.table(("", "Where", "Condition", "Greatest width", "Length", "Last seen", "Verdict"), rows)


def photos_in(counts: PhotoCounts) -> str:
    others = {
        "of them in part": counts.photos_partly_inspected,
        "too coarse for a hairline": counts.photos_too_coarse,
        "unusable": counts.photos_unusable,
        "still arriving": counts.photos_pending,
        "with lost pixels": counts.photos_unverified,
    }
    said = [f"{number:,} {what}" for what, number in others.items() if number]
    return ", ".join([f"{count(counts.photos_inspected, 'photo')} inspected", *said])
