"""The installation that the dashboard shows."""

from spanwatch_cloud.actions.people import Person
from spanwatch_cloud.actions.signing_in import signed_in
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import open_store, site
from spanwatch_dashboard.claims import Claims

NO_DATABASE = "The database is not available. Try again in a minute."


class Site:
    def __init__(self, folder: DataFolder) -> None:
        self.folder, self.settings, self.store = folder, folder.settings(), open_store(folder)
        self.claims = Claims()
        with self.store.reading() as session:
            self.cookie = f"spanwatch-{site(session).id}"
            """Cookies ignore ports, so two installations on one machine need different names."""

    def person(self, secret: str) -> Person | None:
        with self.store.reading() as session:
            return signed_in(session, secret)
