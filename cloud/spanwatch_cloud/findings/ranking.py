"""Which bridge is worst. Each bridge's row holds its own totals, so that a list reads only what it shows."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.standing import CLOSED
from spanwatch_cloud.store.tables import BridgeRow, FindingRow, FrameRow
from spanwatch_shared.console import count
from spanwatch_shared.pictures.scale import HAIRLINE_MM

RULE = (
    "Bridges are ranked by their worst crack: state 4, state 3, growing, state 2, then not rated and never inspected, "
    "and last state 1 and no crack found; within a group, by how many such cracks they have."
)
GROUPS = ("state 4", "state 3", "growing", "state 2", "not rated", "never inspected", "state 1", "no crack found")
_STEP = 10**9

IS_INSPECTION = (
    FrameRow.derived
    & ~FrameRow.withdrawn
    & FrameRow.unusable.is_(None)
    & (FrameRow.mm_per_px.is_(None) | (FrameRow.mm_per_px <= HAIRLINE_MM))
)
"""A frame that would have shown a hairline, as far as is known."""


def rank_bridge(session: Session, bridge: BridgeRow) -> None:
    state, counted = FindingRow.state, func.count()
    totals = select(
        counted,
        func.count(FindingRow.review_order),
        func.max(FindingRow.width_mm),
        *(counted.filter(state == number) for number in (4, 3)),
        func.count(FindingRow.growing),
        counted.filter(state == 2),
        counted.filter(state.is_(None)),
        counted.filter(state == 1),
    )
    row = session.execute(totals.where(FindingRow.bridge == bridge.id, FindingRow.standing.not_in(CLOSED))).one()
    bridge.findings, bridge.to_review, bridge.widest_mm, bridge.growing = row[0], row[1], row[2], row[5]
    sizes = [*row[3:8], int(not bridge.inspected_on and not bridge.findings), row[8], 1]
    group = next(index for index, size in enumerate(sizes) if size)
    bridge.rank = (group + 1) * _STEP - sizes[group]


def find_last_inspection(session: Session, bridge: BridgeRow) -> None:
    """After frames were changed or taken away."""
    days = select(func.max(FrameRow.inspection), func.max(FrameRow.unchanged_on)).where(FrameRow.bridge == bridge.id)
    bridge.photographed_on, bridge.inspected_on = (
        max(filter(None, session.execute(days.where(counted)).one()), default="")[:10] or None
        for counted in (FrameRow.derived & ~FrameRow.withdrawn, IS_INSPECTION)
    )


def group_of(bridge: BridgeRow) -> str:
    return GROUPS[bridge.rank // _STEP]


def ranks_of(group: str) -> tuple[int, int]:
    return GROUPS.index(group) * _STEP, (GROUPS.index(group) + 1) * _STEP - 1


def reason(bridge: BridgeRow) -> str:
    group, cracks = group_of(bridge), count(_STEP - bridge.rank % _STEP, "crack")
    if group in ("never inspected", "no crack found"):
        return group
    said = f"{cracks} in {group}" if group.startswith("state") else f"{cracks} {group}"
    return said + f", {bridge.growing:,} growing" * (bool(bridge.growing) and group != "growing")


def is_inspection(frame: FrameRow) -> bool:
    return frame.derived and not frame.withdrawn and not frame.unusable and (frame.mm_per_px or 0) <= HAIRLINE_MM
