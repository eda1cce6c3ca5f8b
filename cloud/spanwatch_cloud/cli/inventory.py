"""`bridge`, `status` and `export`."""

from dataclasses import asdict
from pathlib import Path

import click

from spanwatch_cloud.actions.bridges import add_bridge, find_bridge, import_bridges
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import PATH, Failures, data_option, echo_json, echo_table, json_option, store_of
from spanwatch_cloud.findings.ranking import reason
from spanwatch_cloud.reports.export import FORMATS
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.bridges import PhotoCounts, describe_bridge, photo_counts, ranked_bridges
from spanwatch_cloud.store.findings import worst_findings
from spanwatch_cloud.store.status import read_status
from spanwatch_cloud.store.tables import FrameRow
from spanwatch_shared.console import NAME, count


@click.group()
def bridge() -> None:
    """The inventory of bridges.

    \b
    Example:
      spanwatch bridge add B-17 --name "Mill Creek viaduct"
    """


@bridge.command("add")
@click.argument("bridge_id", metavar="ID", type=NAME)
@click.option("--name", help="What people call it.")
@click.option("--position", type=(float, float), metavar="LAT LON", help="In decimal degrees.")
@data_option
def add(bridge_id: str, name: str | None, position: tuple[float, float] | None, folder: DataFolder) -> None:
    """Add a bridge, or change the name or position of one.

    \b
    Example:
      spanwatch bridge add B-17 --name "Mill Creek viaduct"
    """
    with store_of(folder).writing() as session:
        added = add_bridge(session, OPERATOR, bridge_id, name, position)
    click.echo(f"bridge {added.id}: {added.name}")


@bridge.command("list")
@json_option
@data_option
def list_bridges(as_json: bool, folder: DataFolder) -> None:
    """List bridges, worst first.

    \b
    Example:
      spanwatch bridge list --json
    """
    with store_of(folder).reading() as session:
        bridges, photos = ranked_bridges(session), photo_counts(session, FrameRow.bridge)
    if as_json:
        echo_json([describe_bridge(each) | asdict(photos.get(each.id, PhotoCounts())) for each in bridges])
        return
    rows = ((each.id, each.name, each.inspected_on, each.findings, reason(each)) for each in bridges)
    header = ("id", "name", "last inspected", "findings", "why here")
    echo_table(header, rows, "no bridges yet; add one with `spanwatch bridge add ID`")


@bridge.command("import")
@click.argument("path", metavar="FILE", type=PATH)
@data_option
def import_(path: Path, folder: DataFolder) -> None:
    """Add or update the bridges in a National Bridge Inventory file, or in your own CSV or XLSX list.

    \b
    Example:
      spanwatch bridge import DC19.txt
    """
    failures, warnings = Failures(), Failures()
    with path.open("rb") as file:
        added, updated = import_bridges(store_of(folder), OPERATOR, str(path), file, failures, warnings)
    problems = count(failures.count + warnings.count, "problem")
    click.echo(f"{count(added, 'bridge')} added, {updated:,} known already, {problems}")
    failures.exit()


@click.command()
@json_option
@data_option
def status(as_json: bool, folder: DataFolder) -> None:
    """Counts and health.

    \b
    Example:
      spanwatch status --json
    """
    with store_of(folder).reading() as session:
        counts = read_status(session)
    if as_json:
        echo_json(counts)
        return
    for name, value in asdict(counts).items():
        click.echo(f"{name.replace('_', ' '):<26}{value:>14,}")


@click.command()
@click.option("--bridge", "bridge_id", help="Only this bridge's findings.")
@click.option("--format", "kind", type=click.Choice(list(FORMATS), case_sensitive=False), default="json")
@data_option
def export(bridge_id: str | None, kind: str, folder: DataFolder) -> None:
    """Print the findings.

    \b
    Example:
      spanwatch export --bridge B-17 --format json > findings.json
    """
    with store_of(folder).reading() as session:
        only = None if bridge_id is None else find_bridge(session, bridge_id).id
        for piece in FORMATS[kind](session, worst_findings(session, bridge=only)):
            click.echo(piece.encode(), nl=False)


COMMANDS = (bridge, status, export)
