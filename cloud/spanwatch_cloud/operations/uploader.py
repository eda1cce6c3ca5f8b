"""`python -m …uploader DATA` imports the uploaded files that wait, and ends. The dashboard starts it."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import count, groupby
from pathlib import Path

from sqlalchemy import select

from spanwatch_cloud.actions import uploads
from spanwatch_cloud.actions.imports import Imported, import_photos
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.processes.children import Child, python_module
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import originals
from spanwatch_cloud.store.database import Store, StoreUnavailableError, open_store
from spanwatch_cloud.store.tables import UploadFileRow, UploadRow
from spanwatch_shared.console import prepare_process
from spanwatch_shared.errors import UnreadableError
from spanwatch_shared.pictures.shots import Shot, shots_in
from spanwatch_shared.private_files import TEMPORARY_SUFFIX

_AT_ONCE = 8
_MOST_ATTEMPTS = 4
_NAMED_STILLS = 10
_RETRY_HELD_EVERY_S = 600
_QUEUED = select(UploadFileRow).where(UploadFileRow.state == "queued").order_by(UploadFileRow.id)


def keep_importing(folder: DataFolder, store: Store) -> None:
    """For ever. The work is done in a process of its own, which leaves the pages quick and gives its memory back."""
    for leftover in folder.uploads.glob(f".*{TEMPORARY_SUFFIX}"):
        leftover.unlink()
    child: Child | None = None
    for second in count():
        with suppress(StoreUnavailableError):
            if second % _RETRY_HELD_EVERY_S == 0:
                queue_held(folder, store)
            with store.reading() as session:
                if not (child and child.running) and session.scalar(_QUEUED.limit(1)):
                    child = Child("the uploader", python_module(__name__, folder.path.absolute()))
        time.sleep(1)


def queue_held(folder: DataFolder, store: Store) -> None:
    """Queue again the files whose originals could not be kept, if there is room for them now."""
    with store.writing() as session:
        for row in session.scalars(select(UploadFileRow).where(UploadFileRow.state == "held")).all():
            path = uploads.path_of(folder, row)
            if originals.has_room(folder, path.stat().st_size if path.exists() else 0):
                row.state, row.attempts = "queued", 0


def import_waiting(folder: DataFolder, store: Store) -> None:
    while batch := _claim(folder, store):
        upload, rows = batch
        files = {uploads.path_of(folder, row): row for row in rows}
        unfinished = set(files)
        shots = shots_in(files, known_as={path: row.path for path, row in files.items()})
        caption, by = uploads.caption_of(upload), Person(upload.by, "reviewer")
        results = import_photos(store, by, shots, caption, upload.place, upload.began_at, folder)
        for path, its_results in groupby(results, lambda result: result[0].path):
            _finish(folder, store, files[path], list(its_results))
            unfinished.remove(path)
        for row in map(files.__getitem__, unfinished):
            with store.writing() as session:
                uploads.give_up(session, folder, session.get_one(UploadFileRow, row.id), "it has no picture")
            uploads.discard(folder, row)


def _claim(folder: DataFolder, store: Store) -> tuple[UploadRow, list[UploadFileRow]] | None:
    """After a crash, files are tried one by one, so that one which crashes it again costs no other."""
    with store.writing() as session:
        while rows := list(session.scalars(_QUEUED.limit(_AT_ONCE))):
            if rows[0].attempts < _MOST_ATTEMPTS:
                rows = rows[:1] if rows[0].attempts else [row for row in rows if row.upload_id == rows[0].upload_id]
                for row in rows:
                    row.attempts += 1
                return rows[0].upload, rows
            uploads.give_up(session, folder, rows[0], "the server could not work through it; its log says why")
            uploads.discard(folder, rows[0])
    return None


def _finish(
    folder: DataFolder, store: Store, row: UploadFileRow, results: Sequence[tuple[Shot, Imported | UnreadableError]]
) -> None:
    faults = []
    for shot, result in results:
        if why := result.fly_again if isinstance(result, Imported) else f"could not be read: {result}":
            faults.append(why if shot.time_s is None else f"at {shot.time_s:.0f} s, {why}")
    if len(faults) > _NAMED_STILLS:
        faults[_NAMED_STILLS:] = [f"and {len(faults) - _NAMED_STILLS} more"]
    imported = [result for _, result in results if isinstance(result, Imported)]
    state = _state(imported)
    with store.writing() as session:
        row = session.get_one(UploadFileRow, row.id)
        caption, notes = uploads.caption_of(row.upload), []
        for each in imported:
            notes += each.not_applied + uploads.distance_notes(caption, each.has_scale or each.moved)
            if each.not_kept:
                notes.append(f"its original is not kept yet: {each.not_kept}")
        uploads.settle(session, row, state, "; ".join(faults) or None, notes)
    if state != "held":
        uploads.discard(folder, row)


def _state(imported: Sequence[Imported]) -> str:
    if not imported:
        return "failed"
    if any(each.not_kept for each in imported):
        return "held"
    if any(each.new for each in imported):
        return "stored"
    return "moved" if all(each.moved for each in imported) else "known"


if __name__ == "__main__":
    prepare_process()
    with closing(open_store(data := DataFolder(Path(sys.argv[1])))) as opened:
        import_waiting(data, opened)
