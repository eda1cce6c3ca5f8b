"""The commands. Each parses its arguments, calls one function and prints. A module lists its own in `COMMANDS`."""

from importlib import import_module
from pkgutil import iter_modules

import click

from spanwatch_shared.console import Commands


@click.group(cls=Commands)
@click.version_option(package_name="spanwatch")
def commands() -> None:
    """Crack monitoring for concrete bridges.

    \b
    Example:
      spanwatch demo
    """


for _module in iter_modules(__path__):
    for _command in getattr(import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        commands.add_command(_command)
