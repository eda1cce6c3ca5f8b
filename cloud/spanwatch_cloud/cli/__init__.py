"""The commands. Each parses its arguments, calls one function and prints."""

import click

from spanwatch_cloud.cli import (
    alerts,
    devices,
    findings,
    inspections,
    inventory,
    jobs,
    models,
    photos,
    reports,
    running,
    studies,
    training,
    upkeep,
    users,
    views,
)
from spanwatch_shared.console import Commands


@click.group(cls=Commands)
@click.version_option(package_name="spanwatch")
def commands() -> None:
    """Crack monitoring for concrete bridges.

    \b
    Example:
      spanwatch demo
    """


for _module in (
    alerts,
    devices,
    findings,
    inspections,
    inventory,
    jobs,
    models,
    photos,
    reports,
    running,
    studies,
    training,
    upkeep,
    users,
    views,
):
    for _command in _module.COMMANDS:
        commands.add_command(_command)
