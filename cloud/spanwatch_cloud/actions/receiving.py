"""Receive one file of an upload."""

from pathlib import Path

from sqlalchemy.orm import Session

from spanwatch_cloud.actions import uploads
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store
from spanwatch_shared.errors import UnreadableError


def reserve(store: Store, by: Person, folder: DataFolder, number: int, size_bytes: int) -> Path:
    """Give the path at which to keep an expected file, if there is room for it."""
    try:
        with store.reading() as session:
            uploads.make_room(folder, row := uploads.expected_file(session, by, number), size_bytes)
            return uploads.path_of(folder, row)
    except UnreadableError as error:
        with store.writing() as session:
            uploads.give_up(session, folder, uploads.expected_file(session, by, number), str(error))
        raise


def mark_received(session: Session, by: Person, number: int) -> None:
    uploads.expected_file(session, by, number).state = "queued"
