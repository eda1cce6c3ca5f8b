"""What was said of a crack stays with the crack, when its sightings are replaced or withdrawn."""

from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.standing import in_force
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
        session.delete(gone)
    session.flush()
    verdicts = session.scalars(select(VerdictRow).where(VerdictRow.frame_id == frame.id)).all() if rows else ()
    for verdict in (each for each in verdicts if each.sighting_id):
        holder = session.get(SightingRow, verdict.sighting_id)  # none, if an earlier model saw nothing there
        if (not holder or holder in rows) and (successor := heir(verdict.tiles)):
            verdict.sighting_id = successor.id
    if frame.rescored:
        _reject_the_pieces(session, rows, verdicts)
    session.flush()


def leave_to_another_frame(session: Session, sighting: SightingRow, leaving: Collection[int]) -> None:
    staying = select(SightingRow.id).where(SightingRow.frame_id.not_in(leaving)).order_by(SightingRow.id)
    if sighting.finding_id and (heir := session.scalar(staying.where(SightingRow.finding_id == sighting.finding_id))):
        _bequeath(session, sighting.id, heir)


def _reject_the_pieces(session: Session, rows: Sequence[SightingRow], verdicts: Sequence[VerdictRow]) -> None:
    """A rejected sighting that now comes in pieces is not put to a person again."""
    judged = {verdict.sighting_id for verdict in verdicts}
    for verdict in (each for each in in_force(verdicts, "not-crack") if each.sighting_id):
        for row in rows:
            if row.id not in judged and 2 * len(set(row.tiles) & set(verdict.tiles)) >= len(row.tiles):
                said = {field: getattr(verdict, field) for field in ("frame_id", "kind", "text", "as_of", "by", "at")}
                session.add(VerdictRow(**said, tiles=[t for t in row.tiles if t in verdict.tiles], sighting_id=row.id))
                judged.add(row.id)


def _bequeath(session: Session, sighting_id: str, heir: str) -> None:
    for table in (VerdictRow, AlertRow):
        session.execute(update(table).where(table.sighting_id == sighting_id).values(sighting_id=heir))
    session.execute(update(HeirRow).where(HeirRow.heir == sighting_id).values(heir=heir))
    session.merge(HeirRow(id=sighting_id, heir=heir))
