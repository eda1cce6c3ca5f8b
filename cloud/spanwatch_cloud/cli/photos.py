"""`scan` and `import`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from spanwatch_cloud.actions.imports import Imported, import_photos
from spanwatch_cloud.actions.models import model_for
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import PATH, Failures, data_option, echo_json, json_option, store_of
from spanwatch_cloud.detection import scan as scanning
from spanwatch_cloud.reports.pictures import annotated
from spanwatch_cloud.settings import DataFolder
from spanwatch_shared.console import NAME, Positive, count, one_line
from spanwatch_shared.errors import SpanwatchError, UnreadableError
from spanwatch_shared.parallel import run_ahead
from spanwatch_shared.pictures.files import MARKED_SUFFIX, find_photos
from spanwatch_shared.pictures.photos import printable, read_photo

_photos_argument = click.argument("photos", nargs=-1, required=True, type=PATH)
_scale_option = click.option("--mm-per-px", type=Positive(), help="The photos' scale, if it is known.")


@click.command()
@_photos_argument
@json_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for annotated pictures.")
@_scale_option
@data_option
def scan(
    photos: tuple[Path, ...], as_json: bool, out: Path | None, mm_per_px: float | None, folder: DataFolder
) -> None:
    """Find cracks in PHOTOS, which are files and folders. Nothing is stored.

    \b
    Example:
      spanwatch scan flight/ --out marked/
    """
    paths, model, failures = some_photos(photos), model_for(folder), Failures()
    targets = _picture_paths(paths, out) if out else {}

    def work(path: Path) -> dict[str, Any]:
        try:
            photo = read_photo(path)
        except UnreadableError as error:
            return scanning.unreadable_report(printable(str(path)), str(error))
        result = scanning.scan(photo.gray, model, photo.thermal)
        if out:
            targets[path].write_bytes(annotated(photo.gray, result))
        return scanning.report(printable(str(path)), photo, result, mm_per_px)

    for path, working in run_ahead(work, paths):
        report = working.result()
        if report["status"] == "unreadable":
            failures(f"{path}: {report['reason']}")
        if as_json:
            echo_json(report)
        elif report["status"] != "unreadable":
            click.echo(one_line(f"{path}: {_outcome(report['reason'], len(report['sightings']))}"))
    failures.exit()


@click.command("import")
@_photos_argument
@click.option("--bridge", required=True, help="The id of the bridge that they show.")
@click.option("--view", type=NAME, help="The part of the bridge that they show.")
@_scale_option
@data_option
def import_(
    photos: tuple[Path, ...], bridge: str, view: str | None, mm_per_px: float | None, folder: DataFolder
) -> None:
    """Find cracks in PHOTOS and store them. A photo that is stored already is not stored twice.

    \b
    Example:
      spanwatch import flight/ --bridge B-17 --view "span 2, soffit"
    """
    failures, stored = Failures(), []
    for path, result in import_photos(store_of(folder), OPERATOR, some_photos(photos), bridge, view, mm_per_px):
        if isinstance(result, Imported):
            notes = [] if result.new else ["already stored", *result.notes]
            click.echo(one_line(f"{path}: {'; '.join([_outcome(result.unusable, result.sightings), *notes])}"))
            stored.append(result.new)
        else:
            failures(f"{path}: {result}")
    click.echo(f"{count(sum(stored), 'new photo')}, {stored.count(False)} already stored, {failures.count} unreadable")
    failures.exit()


def some_photos(named: Sequence[Path]) -> list[Path]:
    if not (paths := find_photos(named)):
        raise SpanwatchError(f"no photos in {', '.join(map(str, named))}")
    return paths


def _outcome(unusable: str | None, sightings: int) -> str:
    if unusable:
        return f"not inspected: {unusable}"
    return count(sightings, "sighting") if sightings else "no crack found"


def _picture_paths(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Photos with the same name get different pictures."""
    out.mkdir(parents=True, exist_ok=True)
    targets, taken = {}, Counter[str]()
    for path in paths:
        stem = printable(path.stem).encode()[:200].decode(errors="ignore").replace("~", "-")
        taken[stem.casefold()] += 1
        repeat = taken[stem.casefold()]
        targets[path] = out / f"{stem}{f'~{repeat}' if repeat > 1 else ''}{MARKED_SUFFIX}"
    return targets


COMMANDS = (scan, import_)
