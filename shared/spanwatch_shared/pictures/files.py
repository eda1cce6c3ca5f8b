"""Find the photos among the files and folders that a user names."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

# Pictures that cannot be decoded are listed too: passing over them quietly would look like an inspection.
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
_PICTURE_SUFFIXES |= {".heic", ".heif", ".avif", ".gif", ".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".raf", ".rw2"}
MARKED_SUFFIX = ".spanwatch.jpg"
"""Of the pictures that `scan --out` draws. They are no photos, even if they lie among some."""


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """Each named file, and the pictures in and below each folder, once, in a fixed order.

    A path that is missing, or a folder that cannot be listed, is kept so that reading it reports the cause.
    """
    found: dict[str, Path] = {}
    for path in paths:
        for photo in _in_folder(path) if os.path.isdir(path) else [path]:  # noqa: PTH112 (never raises)
            found.setdefault(os.path.realpath(photo), photo)
    return list(found.values())


def _in_folder(top: Path) -> Iterator[Path]:
    errors: list[OSError] = []
    walked = set()
    for folder, folders, files in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in walked:
            folders.clear()
            continue
        walked.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            if (
                not name.startswith(".")
                and not name.endswith(MARKED_SUFFIX)
                and Path(name).suffix.lower() in _PICTURE_SUFFIXES
            ):
                yield Path(folder, name)
    yield from (Path(error.filename) for error in errors)
