"""Which reviewer is looking at which finding, so that two are not served the same one."""

import threading
import time

_LASTS_S = 300


class Claims:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        """Held from reading the others' claims until taking one."""
        self._held: dict[str, tuple[str, float]] = {}

    def of_others(self, name: str) -> dict[str, str]:
        """Give the names of the other reviewers, by the id of the finding that each is looking at."""
        since_s = time.monotonic() - _LASTS_S
        return {finding: who for who, (finding, at_s) in self._held.items() if who != name and at_s > since_s}

    def take(self, name: str, finding_id: str) -> None:
        self._held[name] = finding_id, time.monotonic()
