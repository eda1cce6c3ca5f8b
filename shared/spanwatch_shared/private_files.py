"""Files and folders that only their owner can read."""

import os
import tempfile
from pathlib import Path

TEMPORARY_SUFFIX = ".spanwatch-part"


def make_private_folder(folder: Path) -> Path:
    """A folder that holds other things keeps its mode. Whatever spanwatch puts in it is private all the same."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
        folder.chmod(0o700)
    return folder


def write_private(path: Path, content: bytes) -> None:
    """After a power cut the file has either its old content or the whole new one."""
    descriptor, temporary = tempfile.mkstemp(TEMPORARY_SUFFIX, ".", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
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
