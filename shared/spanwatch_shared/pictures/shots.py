"""The pictures in a file: a photo is one, and a video gives several."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from spanwatch_shared.errors import UnreadableError, memory_guard
from spanwatch_shared.pictures.files import is_video
from spanwatch_shared.pictures.photos import Photo, decode, printable, read_content
from spanwatch_shared.pictures.video import stills
from spanwatch_shared.pictures.video_clock import VideoClock


@dataclass(frozen=True)
class Shot:
    path: Path
    time_s: float | None = None
    """From the start of its video."""
    made: bytes | UnreadableError | None = None
    """None for a photo, whose file is read only when it is needed."""
    known_as: str | None = None
    """Its path for people, if the file is only a copy."""

    def __str__(self) -> str:
        return printable(str(self.path)) + self.part

    @property
    def name(self) -> str:
        return printable(Path(self.known_as or self.path).name) + self.part

    @property
    def folder(self) -> str:
        parent = Path(self.known_as).parent if self.known_as else self.path.resolve().parent
        return printable("/".join(parent.relative_to(parent.anchor).parts))[:500]

    @property
    def part(self) -> str:
        """Which part of its file it is."""
        return "" if self.time_s is None else f"#t={self.time_s:.2f}"

    def content(self) -> bytes:
        if isinstance(self.made, UnreadableError):
            raise self.made
        return read_content(self.path) if self.made is None else self.made

    def photo(self) -> Photo:
        return decode(self.name, self.content())


def shots_in(
    paths: Iterable[Path], video_clock: VideoClock | None = None, known_as: Mapping[Path, str] | None = None
) -> Iterator[Shot]:
    """Yield the shots of these files. `known_as` has the paths that people know, of files that are only copies.

    Never raises: what cannot be read is a shot that says so when it is asked for its content.
    """
    for path in paths:
        whole = Shot(path, known_as=(known_as or {}).get(path))
        if not is_video(path):
            yield whole
            continue
        try:
            with memory_guard():
                for time_s, jpeg in stills(path, whole.name, video_clock):
                    yield replace(whole, time_s=time_s, made=jpeg)
        except Exception as error:  # one video must never stop the others
            yield replace(whole, made=error if isinstance(error, UnreadableError) else UnreadableError(repr(error)))
