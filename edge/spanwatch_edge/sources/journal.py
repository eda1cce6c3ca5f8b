"""Which files were taken in, so that a restart does not read them again."""

import logging
import os
from pathlib import Path

from spanwatch_shared.private_files import write_private

log = logging.getLogger(__name__)

MARK_BYTES = 16
_MAX_MARKS = 500_000


class Journal:
    """A file of hashes. Damage matches no file, so at worst some are read again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = path.read_bytes() if path.exists() else b""
        whole = len(content) - len(content) % MARK_BYTES
        starts = range(max(0, whole - _MAX_MARKS * MARK_BYTES), whole, MARK_BYTES)
        self._marks = dict.fromkeys(content[start : start + MARK_BYTES] for start in starts)
        if len(self._marks) * MARK_BYTES != len(content):
            self._rewrite()

    def __contains__(self, mark: bytes) -> bool:
        return mark in self._marks

    def add(self, mark: bytes) -> None:
        self._marks[mark] = None
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(mark)
        except OSError as error:
            log.warning("%s: %s", self._path, error.strerror)

    def forget(self, marks: set[bytes] | None = None) -> None:
        """Forget these marks, or all."""
        before = len(self._marks)
        self._marks = {mark: None for mark in self._marks if marks is not None and mark not in marks}
        if len(self._marks) < before:
            self._rewrite()

    def _rewrite(self) -> None:
        try:
            write_private(self._path, b"".join(self._marks))
        except OSError:  # on a full disk it is better to have none than one that hides a file
            self._path.unlink(missing_ok=True)
