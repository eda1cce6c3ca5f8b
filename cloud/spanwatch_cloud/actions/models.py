"""Which model is in use."""

from contextlib import closing
from pathlib import Path

from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person, record
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store import registry
from spanwatch_cloud.store.database import open_store, site
from spanwatch_cloud.store.tables import ModelRow, now
from spanwatch_cloud.vision.model import Model, read_model, shipped_model
from spanwatch_shared.errors import SpanwatchError


def model_in_use(session: Session) -> Model:
    registry.register_shipped(session)
    return registry.active_model(session) or shipped_model()


def model_for(folder: DataFolder) -> Model:
    """Return the data folder's active model, or else the shipped one. No folder is made."""
    if not folder.in_use:
        return shipped_model()
    with closing(open_store(folder)) as store, store.writing() as session:
        return model_in_use(session)


def find_model(session: Session, id_or_folder: str) -> Model:
    registry.register_shipped(session)
    if id_or_folder == "shipped":
        return shipped_model()
    if Path(id_or_folder).is_dir():
        return read_model(Path(id_or_folder))
    if not id_or_folder.isalnum() or session.get(ModelRow, id_or_folder.lower()) is None:
        raise SpanwatchError(f"{id_or_folder} is neither a folder nor a model's id; see `spanwatch model list`")
    return registry.model_by_id(session, id_or_folder.lower())


def use_model(session: Session, by: Person, model: Model) -> None:
    """Make a model active, and its recipe the one that `scan` and `import` take."""
    promote(session, by, model)
    site(session).recipe = None if model.recipe == shipped_model().recipe else model.recipe


def use_stored_model(session: Session, by: Person, model_id: str) -> None:
    use_model(session, by, registry.model_by_id(session, model_id))


def promote(session: Session, by: Person, model: Model) -> None:
    """Make a model the active one of its recipe. Workers follow with their next frame; stored frames do not."""
    by.require("admin")
    registry.register_shipped(session)
    row = registry.register(session, model)
    row.chosen_at, row.chosen_by = now(), by.name
    record(session, by, f"put model {model.id} to use")
