"""What people entered after a backup was made, in words, so that they can enter it again after a restore."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from spanwatch_cloud.findings.wording import local, verdict_of
from spanwatch_cloud.store.preferences import preferences
from spanwatch_cloud.store.tables import ActRow, EntryRow, FindingRow, FrameRow, SightingRow
from spanwatch_shared.console import one_line
from spanwatch_shared.private_files import write_private


@dataclass(frozen=True)
class SetAside:
    entries: list[str]
    """A line for each verdict, rating, gauge reading, note, repair, merge, split and undo."""
    changes: list[str]
    """A line for each change in the log, corrections of photos among them."""

    def __bool__(self) -> bool:
        return bool(self.entries or self.changes)

    def write(self, path: Path, archive: Path) -> None:
        """Write it as a text file."""
        sections = (
            _section("Entries that it set aside", self.entries),
            _section("Other changes since the backup. Masks, bridge ids, devices and logins were kept", self.changes),
        )
        write_private(path, "\n".join([f"The restore of {one_line(archive.name)}\n", *sections]).encode())


def newer_than(backup: Session, current: Session) -> SetAside:
    """List what the current database has and the backup lacks. Row ids repeat after a restore, so they are not used."""
    chosen = preferences(current)
    saved = set(map(tuple, backup.execute(select(EntryRow.at, EntryRow.by, EntryRow.kind))))
    logged = set(map(tuple, backup.execute(select(ActRow.at, ActRow.what))))

    def line(at: datetime, by: str, what: str) -> str:
        return one_line(f"{local(at, chosen)}  {by}: {what}")

    entries = []
    query = select(EntryRow, FrameRow.bridge, FrameRow.name).join(FrameRow, FrameRow.id == EntryRow.frame_id)
    for verdict, bridge, photo in current.execute(query.order_by(EntryRow.id)).all():
        if (verdict.at, verdict.by, verdict.kind) not in saved:
            what = f"bridge {bridge}, {_subject(current, verdict)}, photo {photo}: {verdict_of(verdict, chosen)}"
            entries.append(line(verdict.at, verdict.by, what))
    acts = current.scalars(select(ActRow).order_by(ActRow.id))
    return SetAside(entries, [line(act.at, act.by, act.what) for act in acts if (act.at, act.what) not in logged])


def _subject(session: Session, verdict: EntryRow) -> str:
    query = select(SightingRow.tiles, FindingRow.number, FindingRow.id).join(FindingRow)
    rows = session.execute(query.where(SightingRow.frame_id == verdict.frame_id, SightingRow.defect == verdict.defect))
    tiles, number, finding_id = max(rows, key=lambda row: len({*row.tiles} & {*verdict.tiles}), default=((), 0, ""))
    if set(tiles).isdisjoint(verdict.tiles):
        return f"tiles {', '.join(map(str, verdict.tiles))}"
    return f"finding {number} ({finding_id})"


def _section(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([f"{heading}:", *(lines or ["none"]), ""])
