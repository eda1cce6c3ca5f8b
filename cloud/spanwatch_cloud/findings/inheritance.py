"""What was said of a crack stays with the crack, when its sightings are replaced or withdrawn."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.store.tables import AlertRow, FrameRow, HeirRow, SightingRow, VerdictRow


def succeed(session: Session, frame: FrameRow, old: Iterable[SightingRow], rows: Sequence[SightingRow]) -> None:
    """Verdicts, alerts, pins and numbers pass to the new sighting that shares most tiles with their old one."""

    def heir(tiles: list[int]) -> SightingRow | None:
        return max(
            (row for row in rows if set(tiles) & set(row.tiles)),
            key=lambda row: len(set(tiles) & set(row.tiles)),
            default=None,
        )

    for gone in (row for row in old if row not in rows):
        if successor := heir(gone.tiles):
            successor.pin = successor.pin or gone.pin
            successor.finding_id = successor.finding_id or gone.finding_id
            _bequeath(session, gone.id, successor.id)
        elif frame.rescored:
            leave_to_another_frame(session, gone, [frame.id])
        if frame.rescored:
            session.merge(HeirRow(id=gone.id, number=gone.first_number))
        session.delete(gone)
    session.flush()
    verdicts = session.scalars(select(VerdictRow).where(VerdictRow.frame_id == frame.id)).all() if rows else ()
    for verdict in (each for each in verdicts if each.sighting_id):
        holder = session.get(SightingRow, verdict.sighting_id)  # none, if an earlier model saw nothing there
        if (not holder or holder in rows) and (successor := heir(verdict.tiles)):
            verdict.sighting_id = successor.id
    session.flush()


def leave_to_another_frame(session: Session, sighting: SightingRow, leaving: Collection[int]) -> None:
    staying = select(SightingRow.id).where(SightingRow.frame_id.not_in(leaving)).order_by(SightingRow.id)
    if sighting.finding_id and (heir := session.scalar(staying.where(SightingRow.finding_id == sighting.finding_id))):
        _bequeath(session, sighting.id, heir)


def _bequeath(session: Session, sighting_id: str, heir: str) -> None:
    for table in (VerdictRow, AlertRow):
        session.execute(update(table).where(table.sighting_id == sighting_id).values(sighting_id=heir))
    session.execute(update(HeirRow).where(HeirRow.heir == sighting_id).values(heir=heir))
    session.merge(HeirRow(id=sighting_id, heir=heir))
