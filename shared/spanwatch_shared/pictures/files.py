"""Find the photos and videos among the files and folders that a user names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

RAW_SUFFIXES = {".dng", ".arw", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".orf", ".raf", ".rw2", ".pef", ".srw"}
RAW_SUFFIXES |= {".raw", ".iiq", ".3fr", ".gpr", ".x3f"}
VIDEO_SUFFIXES = {".mp4", ".mov", ".m4v", ".mkv", ".avi", ".mts", ".m2ts", ".ts", ".webm"}
# Pictures that cannot be decoded are listed too: passing over them quietly would look like an inspection.
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp"}
_PICTURE_SUFFIXES |= {".heic", ".heif", ".hif", ".avif", ".gif", ".jxl"}

MARKED_SUFFIX = ".spanwatch.jpg"
"""Of the pictures that `scan --out` and `check` write. They are no photos, even if they lie among some."""
_CLUTTER_FOLDER = re.compile(
    r"\..*|thm|thmbnl|thumbs?|thumbnails?|@eadir|__macosx|\$recycle\.bin|#recycle|system volume information|lost\.dir",
    re.IGNORECASE,
)
_CLUTTER_FILE = re.compile(rf"\..*|.*{re.escape(MARKED_SUFFIX)}|(.*[._-])?thumb(nail)?\.\w+", re.IGNORECASE | re.DOTALL)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def find_photos(paths: Iterable[Path], videos: bool = False) -> list[Path]:
    """List each named file, and the pictures in and below each folder, once, in a fixed order.

    A path that is missing, or a folder that cannot be listed, is kept so that reading it reports the cause.
    """
    found: dict[str, Path] = {}
    for path in paths:
        for photo in _in_folder(path, videos) if os.path.isdir(path) else [path]:  # noqa: PTH112 (never raises)
            found.setdefault(os.path.realpath(photo), photo)
    return list(found.values())


def _in_folder(top: Path, videos: bool) -> Iterator[Path]:
    errors: list[OSError] = []
    walked = set()
    for folder, folders, files in os.walk(top, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(folder)) in walked:
            folders.clear()
            continue
        walked.add(real)
        folders[:] = sorted(name for name in folders if not _CLUTTER_FOLDER.fullmatch(name))
        yield from (Path(folder, name) for name in _among(files, videos))
    yield from (Path(error.filename) for error in errors)


def choose_photos(paths: Iterable[str]) -> list[str]:
    """Choose as `find_photos` does, among paths with slashes that are only names."""
    by_folder = defaultdict(list)
    for folder, slash, name in (path.rpartition("/") for path in paths):
        if not any(map(_CLUTTER_FOLDER.fullmatch, folder.split("/")[1:])):  # the user picked the first
            by_folder[folder + slash].append(name)
    return [folder + name for folder, names in sorted(by_folder.items()) for name in _among(names, videos=True)]


def _among(names: Iterable[str], videos: bool) -> Iterator[str]:
    files = {name: Path(name) for name in sorted(names) if not _CLUTTER_FILE.fullmatch(name)}
    developed = {path.stem.casefold() for path in files.values() if path.suffix.lower() in _PICTURE_SUFFIXES}
    for name, path in files.items():
        raw_alone = path.suffix.lower() in RAW_SUFFIXES and path.stem.casefold() not in developed
        if path.suffix.lower() in _PICTURE_SUFFIXES or raw_alone or (videos and is_video(path)):
            yield name
