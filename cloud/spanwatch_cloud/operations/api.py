"""Read an installation from Python. The store is imported on use, since the `scan` extra comes without it."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spanwatch_shared.errors import SpanwatchError

if TYPE_CHECKING:
    from spanwatch_cloud.store.database import Store
    from spanwatch_cloud.vision.model import Model


def read_findings(data: str | os.PathLike[str] | None = None, *, bridge: str | None = None) -> list[dict[str, Any]]:
    """Read an installation's findings, as `spanwatch export --format json` gives them.

    `data` is its data folder, by default the one that the commands use. `bridge` keeps only that bridge's findings.
    Raises SpanwatchError if there is no such installation or bridge, or if the cloud extra is missing.
    """
    with _opened(data) as store:
        from spanwatch_cloud.actions.bridges import find_bridge
        from spanwatch_cloud.ingest.remeasuring import finish_upgrade
        from spanwatch_cloud.reports.export import as_json
        from spanwatch_cloud.store.findings import worst_findings

        finish_upgrade(store)
        with store.reading() as session:
            only = None if bridge is None else find_bridge(session, str(bridge)).id
            return list(json.loads("".join(as_json(session, worst_findings(session, bridge=only)))))


def active_model(data: str | os.PathLike[str] | None = None) -> "Model":
    """Load the model that an installation uses, for the `model` of `scan`. `data` is as for `read_findings`."""
    with _opened(data) as store, store.writing() as session:
        from spanwatch_cloud.actions.models import model_in_use

        return model_in_use(session)


@contextmanager
def _opened(data: str | os.PathLike[str] | None) -> Iterator["Store"]:
    """Open an installation that exists. `open_store` alone would make one."""
    if not all(map(find_spec, ("alembic", "sqlalchemy", "tomli_w"))):
        raise SpanwatchError("reading an installation needs the cloud extra: pip install '.[cloud]' in the source")
    from sqlalchemy import inspect

    from spanwatch_cloud.settings import DataFolder, default_data_folder
    from spanwatch_cloud.store.database import Store, database_url, open_store
    from spanwatch_cloud.store.tables import SiteRow

    def is_installed(folder: DataFolder) -> bool:
        url, file = database_url(folder), folder.database_file
        if url.get_backend_name() == "sqlite" and not (file.is_file() and file.stat().st_size):
            return False
        with closing(Store(url)) as store:
            return inspect(store.engine).has_table(SiteRow.__tablename__)

    if data is None:
        data = os.environ.get("SPANWATCH_DATA") or default_data_folder()
    if not isinstance(data, str | os.PathLike):
        raise SpanwatchError(f"data must be the path of a data folder, not {type(data).__name__}")
    folder = DataFolder(Path(os.path.expanduser(data)))  # noqa: PTH111 (never raises)
    try:
        if not folder.path.is_dir() or not is_installed(folder):
            raise SpanwatchError(f"{folder.path}: not the data folder of a spanwatch installation")
        store = open_store(folder)
    except OSError as error:
        raise SpanwatchError(f"{error.filename or folder.path}: {error.strerror or error}") from error
    with closing(store):
        yield store
