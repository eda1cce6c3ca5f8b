"""`report`."""

from io import BytesIO
from pathlib import Path

import click

from spanwatch_cloud.actions.bridges import find_bridge
from spanwatch_cloud.cli.common import data_option, store_of
from spanwatch_cloud.settings import DataFolder
from spanwatch_shared.console import one_line
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.private_files import write_private


@click.command()
@click.argument("bridge_id", metavar="ID")
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The PDF to write.")
@click.option("--inspection", metavar="DATE", help="All that was inspected on this day. [default: the latest]")
@data_option
def report(bridge_id: str, out: Path, inspection: str | None, folder: DataFolder) -> None:
    """Write the report of one inspection of bridge ID, for an engineer to sign.

    \b
    Example:
      spanwatch report B-17 --out B-17.pdf --inspection 2026-05-04
    """
    from spanwatch_cloud.reports.pdf.document import write_report  # no other command should wait for reportlab

    _check_target(out)
    with store_of(folder).reading() as session:
        write_report(session, find_bridge(session, bridge_id), inspection, pdf := BytesIO())
    try:
        write_private(out.resolve(), pdf.getvalue())
    except OSError as error:  # which names the temporary file
        raise SpanwatchError(f"{out}: {error.strerror}") from error
    click.echo(one_line(f"wrote {out}"))


def _check_target(out: Path) -> None:
    if not out.parent.is_dir():
        raise SpanwatchError(f"there is no folder {out.parent}")
    if out.exists() and not _is_pdf(out):
        raise SpanwatchError(f"{out} is not a PDF, so it is not replaced; choose another --out")


def _is_pdf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(5) == b"%PDF-"


COMMANDS = (report,)
