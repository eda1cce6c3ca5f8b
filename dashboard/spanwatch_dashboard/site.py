"""The installation that the dashboard shows."""

from spanwatch_cloud.operations.installation import Installation
from spanwatch_cloud.settings import DataFolder
from spanwatch_dashboard.claims import Claims

NO_DATABASE = "The database is not available. Try again in a minute."


class Site(Installation):
    def __init__(self, folder: DataFolder) -> None:
        super().__init__(folder)
        self.claims, self.cookie = Claims(), f"spanwatch-{self.id}"
        """Cookies ignore ports, so two installations on one machine need different names."""
