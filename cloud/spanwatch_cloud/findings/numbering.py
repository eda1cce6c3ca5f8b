"""Give findings their numbers and ids, each of which names one crack for ever.

A sighting is a member of every number that its finding has gone by. When members come apart, each number stays with
its senior member, so a split gives back the numbers from before a merge.
"""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlalchemy import Select, func, inspect, select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import BridgeRow, EntryRow, FindingRow, MemberRow, NumberRow, SightingRow

Group = Sequence[SightingRow]


def name_groups(
    session: Session, bridge: BridgeRow, groups: Sequence[Group], old: Mapping[str, FindingRow]
) -> list[tuple[str, int]]:
    """Give each group of sightings its id and number. `old` has the findings that they made before."""
    group_of = {sighting.id: index for index, group in enumerate(groups) for sighting in group}
    theirs = select(MemberRow.number_id).where(MemberRow.sighting_id.in_(group_of)).correlate(None)
    query = select(MemberRow).where(MemberRow.number_id.in_(theirs))
    members = session.scalars(query.order_by(MemberRow.seniority, MemberRow.sighting_id)).all()
    here = [each for each in members if each.number.bridge == bridge.id]
    held, latest, names = _award(session, here, group_of), latest_entry(session), []
    old_ids = {finding.number: finding.id for finding in old.values()}
    used = set(session.scalars(select(NumberRow.finding_id).where(NumberRow.finding_id.in_(group_of))))
    seniorities, former = defaultdict[NumberRow, dict[str, int]](dict), defaultdict(list)
    for member in (each for each in members if not inspect(each).was_deleted):
        seniorities[member.number][member.sighting_id] = member.seniority
        former[group_of.get(member.sighting_id)].append(member.number.finding_id)
    for index, group in enumerate(groups):
        if numbers := sorted(held[index], key=lambda each: each.number):
            number, finding_id = numbers[0], old_ids.get(numbers[0].number, "")
            if finding_id not in (each.finding_id for each in numbers):
                # While it was away, its id may have stayed with a part on another bridge.
                finding_id = number.finding_id = _free_id(session, group, [number.finding_id], used)
        else:
            # A crack that is moved whole to another bridge keeps its id.
            finding_id, bridge.numbered = _free_id(session, group, former[index], used), bridge.numbered + 1
            session.add(number := NumberRow(bridge=bridge.id, number=bridge.numbered, finding_id=finding_id))
        known, joined_after = seniorities[number], latest if numbers else 0
        new = enumerate((each.id for each in group if each.id not in known), max(known.values(), default=0) + 1)
        session.add_all(
            MemberRow(number=number, sighting_id=sighting_id, seniority=seniority, joined_after=joined_after)
            for seniority, sighting_id in new
        )
        names.append((finding_id, number.number))
    return names


def leave(session: Session, sighting_ids: Collection[str]) -> None:
    """Note that these sightings no longer count for their numbers."""
    present = update(MemberRow).where(MemberRow.sighting_id.in_(sighting_ids), MemberRow.left_after.is_(None))
    session.execute(present.values(left_after=latest_entry(session)))


def pass_on(session: Session, sighting_id: str, successor_id: str) -> None:
    """Make a sighting's successor a member of its numbers, with its seniority."""
    for member in session.scalars(select(MemberRow).where(MemberRow.sighting_id == sighting_id)).all():
        if not session.get(MemberRow, (member.number_id, successor_id)):
            same = {name: getattr(member, name) for name in ("number", "seniority", "joined_after", "left_after")}
            session.add(MemberRow(sighting_id=successor_id, **same))


def findings_with(sighting_ids: Collection[str] | Select[str]) -> Select[str | None]:
    """Select the ids of the findings that hold a number of which one of these is or was a member."""
    numbers = select(MemberRow.number_id).where(MemberRow.sighting_id.in_(sighting_ids)).correlate(None)
    query = select(SightingRow.finding_id).join(MemberRow, MemberRow.sighting_id == SightingRow.id)
    return query.where(MemberRow.number_id.in_(numbers), MemberRow.left_after.is_(None))


def latest_entry(session: Session) -> int:
    return session.scalar(select(func.max(EntryRow.id))) or 0


def short_ids(seed: bytes) -> Iterator[str]:
    """Yield ids that depend on the seed alone, for as long as they are needed."""
    while True:
        seed = hashlib.sha256(seed).digest()
        yield base64.b32encode(seed).decode().lower()[:12]


def free_sighting_id(session: Session, seed: bytes, besides: Collection[str] = ()) -> str:
    """Give an id that comes from the content alone. One is taken only if its photo was moved to another bridge."""
    return next(each for each in short_ids(seed) if each not in besides and not session.get(SightingRow, each))


def _award(session: Session, members: Sequence[MemberRow], group_of: Mapping[str, int]) -> dict[int, list[NumberRow]]:
    """Give each number to the group of its senior member, and strike off the members that are elsewhere."""
    holders: dict[NumberRow, int] = {}
    first: dict[str, NumberRow] = {}
    for member in members:
        if member.sighting_id in group_of:
            holders.setdefault(member.number, group_of[member.sighting_id])
    for member in sorted(members, key=lambda each: each.number.number):
        first[member.sighting_id] = member.number  # a merge leads to the lower number, so the highest came first
    for member in members:
        # One that is away goes where its first number goes.
        if group_of.get(member.sighting_id, holders[first[member.sighting_id]]) != holders[member.number]:
            session.delete(member)
        elif member.sighting_id in group_of:
            member.left_after = None
    session.flush()
    held = defaultdict(list)
    for number, index in holders.items():
        held[index].append(number)
    return held


def _free_id(session: Session, group: Group, former: Sequence[str], used: Collection[str]) -> str:
    """Pick a former id that no other finding answers to, or else one that none ever had."""
    own = [each.id for each in group]
    for finding_id in former:
        others = select(MemberRow.sighting_id).join(NumberRow).where(NumberRow.finding_id == finding_id)
        if set(session.scalars(others.where(MemberRow.left_after.is_(None)))) <= set(own):
            return finding_id
    if unused := [each for each in own if each not in used]:
        return unused[0]
    made = short_ids(own[0].encode())
    return next(each for each in made if not session.scalar(select(NumberRow.id).filter_by(finding_id=each)))
