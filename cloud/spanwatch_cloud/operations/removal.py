"""Remove a bridge in a way that can be taken back."""

from pathlib import Path

from spanwatch_cloud.actions import bridges
from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.operations.backup import back_up, safety_copy_path
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store
from spanwatch_shared.errors import SpanwatchError


def remove_bridge(folder: DataFolder, store: Store, by: Person, bridge_id: str, confirmation: str) -> Path | None:
    """Remove a bridge. If it holds anything, `confirmation` must be its exact id, and a backup is made and returned."""
    by.require("admin")
    with store.reading() as session:
        bridge_id = bridges.find_bridge(session, bridge_id).id
        bridges.require_idle(session, bridge_id)
        held = bridges.holdings_of(session, bridge_id)
    saved = None
    if held:
        if confirmation.strip() != bridge_id:
            raise SpanwatchError(
                f"bridge {bridge_id} has {held}. Move its photos to another bridge to keep them, "
                f"or confirm with its id, {bridge_id}, to remove them too"
            )
        back_up(folder, store, saved := safety_copy_path(folder, "before-remove"), with_originals=False)
    with store.writing() as session:
        bridges.remove_bridge(session, by, bridge_id, held)
    return saved
