"""An open data folder, on which queries and actions are run by callers that hold no session."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy.orm import Session

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.signing_in import signed_in
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store, site
from spanwatch_cloud.store.preferences import Preferences, preferences

P = ParamSpec("P")
Result = TypeVar("Result")


class Installation:
    def __init__(self, folder: DataFolder) -> None:
        self.folder, self.settings, self.store = folder, folder.settings(), open_store(folder)
        self.id = self.read(site).id

    def read(self, query: Callable[Concatenate[Session, P], Result], *args: P.args, **kwargs: P.kwargs) -> Result:
        with self.store.reading() as session:
            return query(session, *args, **kwargs)

    def write(self, action: Callable[Concatenate[Session, P], Result], *args: P.args, **kwargs: P.kwargs) -> Result:
        with self.store.writing() as session:
            return action(session, *args, **kwargs)

    def person(self, secret: str) -> Person | None:
        return self.read(signed_in, secret)

    def preferences(self) -> Preferences:
        return self.read(preferences)
