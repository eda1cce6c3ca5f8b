"""Files and folders that only their owner can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

TEMPORARY_SUFFIX = ".spanwatch-part"


def make_private_folder(folder: Path) -> Path:
    """Make a folder for its owner alone. One that holds other things keeps its mode; our files in it are private."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
        folder.chmod(0o700)
    return folder


def write_private(path: Path, content: bytes) -> None:
    with open_private(path) as file:
        file.write(content)


@contextmanager
def open_private(path: Path) -> Iterator[BinaryIO]:
    """Open a file to replace `path` atomically: after an error or a power cut, it is the old or the whole new one."""
    descriptor, temporary = tempfile.mkstemp(TEMPORARY_SUFFIX, ".", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
