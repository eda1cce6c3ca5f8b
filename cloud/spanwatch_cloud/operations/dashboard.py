"""The dashboard's process."""

from spanwatch_cloud.broker import certificates
from spanwatch_cloud.processes.children import Child, python_module
from spanwatch_cloud.settings import DataFolder


class Dashboard(Child):
    """It reads its certificate only at the start, so it is restarted when that is renewed."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder, self._settings = folder, folder.settings()
        self._certificate = certificates.stamp(folder, self._settings)
        super().__init__("the dashboard", python_module("spanwatch_dashboard", folder.path.absolute()))

    def keep_running(self) -> None:
        if (current := certificates.stamp(self._folder, self._settings)) != self._certificate:
            self._certificate = current
            self.stop()
        super().keep_running()
