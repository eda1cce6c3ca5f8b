"""Write a bridge's kept originals to a folder, laid out as they came."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath

from sqlalchemy import select

from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.database import Store
from spanwatch_cloud.store.originals import Original, original_of
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_shared.errors import SpanwatchError

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')  # on Linux, or on a drive that Windows reads
_MAX_STEM_BYTES, _MAX_SUFFIX_BYTES = 200, 20


@dataclass
class Exported:
    written: int = 0
    masked: int = 0
    """Of those written."""
    there_already: int = 0
    without_original: int = 0
    errors: list[str] = field(default_factory=list)


def export_photos(store: Store, folder: DataFolder, bridge: str, out: Path) -> Exported:
    """Write the originals of a bridge's photos, withdrawn ones too. No file is overwritten."""
    with store.reading() as session:
        frames = session.scalars(select(FrameRow).where(FrameRow.bridge == bridge).order_by(FrameRow.id)).all()
    folders = {frame.folder.lstrip("/") for frame in frames}
    shared = len(Path(os.path.commonpath([each for each in folders if each] or [""])).parts)
    exported = Exported()
    for frame in frames:
        try:
            with store.reading() as session:
                original = original_of(session, folder, frame)
            if not original:
                exported.without_original += 1
            elif _write(
                out, Path(frame.folder.lstrip("/")).parts[shared:], _file_name(frame, original), original.content
            ):
                exported.written += 1
                exported.masked += bool(original.masks)
            else:
                exported.there_already += 1
        except (SpanwatchError, OSError) as error:
            exported.errors.append(f"{PurePosixPath(frame.folder, frame.name)}: {error}")
    return exported


def _file_name(frame: FrameRow, original: Original) -> str:
    """A video's still and a masked copy may need the suffix of what they are."""
    if not original.masks and not re.search(r"#t=[\d.]+\Z", frame.name):
        return frame.name
    suffixes = (".png",) if original.content.startswith(b"\x89PNG") else (".jpg", ".jpeg")
    return frame.name if frame.name.lower().endswith(suffixes) else frame.name + suffixes[0]


def _write(out: Path, folders: tuple[str, ...], name: str, content: bytes) -> bool:
    """Returns False if the very same file is there."""
    for part in folders:
        out = next(path for path in _names(out, part) if not path.is_symlink() and (path.is_dir() or not path.exists()))
    out.mkdir(parents=True, exist_ok=True)
    for path in _names(out, name):
        if not os.path.lexists(path):
            break
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return False
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:  # half a photo must not pass for the original
        path.unlink()
        raise
    return True


def _names(parent: Path, name: str) -> Iterator[Path]:
    """A safe form of the name, and then the same with ~2, ~3 and so on."""
    safe = Path(_UNSAFE.sub("_", name).strip(". ") or "_")
    stem = safe.stem.encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
    suffix = safe.suffix.encode()[:_MAX_SUFFIX_BYTES].decode(errors="ignore")
    yield parent / f"{stem}{suffix}"
    yield from (parent / f"{stem}~{number}{suffix}" for number in count(2))
