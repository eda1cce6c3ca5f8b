"""Group sightings into findings, from their matches and people's pins."""

from collections.abc import Collection, Iterable, Sequence

from scipy.cluster.hierarchy import DisjointSet
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.history import in_order
from spanwatch_cloud.findings.summary import blank_finding
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, MatchRow, SightingRow


def regroup(
    session: Session, bridge: BridgeRow, sighting_ids: Collection[str], emptied: Collection[str] = ()
) -> list[FindingRow]:
    """The findings of these sightings, of those matched with them, and of those left in the `emptied` findings."""
    sightings = list(_reach(session, set(sighting_ids), set(emptied)))
    old = {
        each: session.get_one(FindingRow, each)
        for each in {*emptied, *(s.finding_id for s in sightings if s.finding_id)}
    }
    ids = select(SightingRow.id).where(SightingRow.finding_id.in_(old) | SightingRow.id.in_(sighting_ids))
    matches = session.scalars(select(MatchRow).where(MatchRow.sure, MatchRow.one.in_(ids)))
    unclaimed, findings = dict(old), []
    for group in _groups(sightings, matches):
        before = [unclaimed[each.finding_id] for each in group if each.finding_id in unclaimed]
        elder = unclaimed.pop(min(before, key=lambda each: each.number).id) if before else None
        if not (finding := old.get(group[0].id)):
            session.add(finding := blank_finding(group[0].id, bridge.id))
            finding.news_at, finding.growing = (elder.news_at, elder.growing) if elder else (None, None)
        findings.append((finding, elder.number if elder else None, group))
    taken = {number for _, number, _ in findings}
    for finding, number, group in findings:
        if not (number := number or _former_number(session, bridge, group, taken, old)):
            bridge.numbered = number = bridge.numbered + 1
        finding.number = number
        taken.add(number)
    session.flush()
    for finding, _, group in findings:
        for sighting in group:
            sighting.finding_id, sighting.first_number = finding.id, sighting.first_number or finding.number
    session.flush()
    session.execute(delete(FindingRow).where(FindingRow.id.in_(set(old) - {finding.id for finding, _, _ in findings})))
    return [finding for finding, _, _ in findings]


def _former_number(
    session: Session, bridge: BridgeRow, group: list[SightingRow], taken: set[int | None], old: Collection[str]
) -> int | None:
    if not (numbers := {each.first_number for each in group if each.first_number} - taken):
        return None
    others = select(FindingRow.number).where(FindingRow.bridge == bridge.id, FindingRow.id.not_in(old))
    return min(numbers.difference(session.scalars(others.where(FindingRow.number.in_(numbers)))), default=None)


def _reach(session: Session, sighting_ids: set[str], finding_ids: set[str]) -> Sequence[SightingRow]:
    matches = select(MatchRow.one, MatchRow.other).where(
        MatchRow.one.in_(sighting_ids) | MatchRow.other.in_(sighting_ids)
    )
    near = sighting_ids.union(*session.execute(matches.where(MatchRow.sure)))
    their_findings = select(SightingRow.finding_id).where(SightingRow.id.in_(near))
    wanted = {*finding_ids, *session.scalars(their_findings)}
    return session.scalars(
        select(SightingRow).where(SightingRow.finding_id.in_(wanted) | SightingRow.id.in_(near))
    ).all()


def _groups(sightings: list[SightingRow], matches: Iterable[MatchRow]) -> list[list[SightingRow]]:
    """The strongest matches are followed first, so a sighting that fits both sides of a split goes to the better."""
    by_id = {each.id: each for each in sightings}
    sets, first_of_pin = DisjointSet(by_id), dict[str, str]()
    for each in sightings:
        if each.pin:
            sets.merge(each.id, first_of_pin.setdefault(each.pin, each.id))
    pinned = {sets[first] for first in first_of_pin.values()}
    for match in sorted(matches, key=lambda match: (-match.common_px, match.one, match.other)):
        if match.one in by_id and match.other in by_id:
            roots = {sets[match.one], sets[match.other]}
            if len(roots) == 2 and not roots <= pinned:
                sets.merge(match.one, match.other)
                if roots & pinned:
                    pinned = (pinned - roots) | {sets[match.one]}
    groups = [sorted((by_id[each] for each in subset), key=in_order) for subset in sets.subsets()]
    return sorted(groups, key=lambda group: in_order(group[0]))
