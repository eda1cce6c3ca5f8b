"""`bridge`, `status` and `export`."""

from dataclasses import asdict

import click

from spanwatch_cloud.actions.bridges import add_bridge, find_bridge
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import data_option, echo_json, echo_table, json_option, store_of
from spanwatch_cloud.reports import export as exports
from spanwatch_cloud.settings import DataFolder
from spanwatch_cloud.store.bridges import ranked_bridges
from spanwatch_cloud.store.findings import worst_findings
from spanwatch_cloud.store.status import read_status
from spanwatch_shared.console import NAME


@click.group()
def bridge() -> None:
    """The inventory of bridges."""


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
        bridges = ranked_bridges(session)
    if as_json:
        echo_json(bridges)
        return
    rows = ((b.id, b.name, b.photos_inspected, b.findings if b.inspected else "not inspected") for b in bridges)
    echo_table(("id", "name", "photos", "findings"), rows, "no bridges yet; add one with `spanwatch bridge add ID`")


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
@click.option("--format", type=click.Choice(["json"], case_sensitive=False), default="json", expose_value=False)
@data_option
def export(bridge_id: str | None, folder: DataFolder) -> None:
    """Print the findings.

    \b
    Example:
      spanwatch export --bridge B-17 --format json > findings.json
    """
    with store_of(folder).reading() as session:
        only = None if bridge_id is None else find_bridge(session, bridge_id).id
        for piece in exports.as_json(worst_findings(session, only)):
            click.echo(piece.encode(), nl=False)


COMMANDS = (bridge, status, export)
