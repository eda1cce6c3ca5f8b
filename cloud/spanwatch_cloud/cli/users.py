"""`user`."""

import click

from spanwatch_cloud.actions import people
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import data_option, echo_table, store_of
from spanwatch_cloud.settings import DataFolder


@click.group()
def user() -> None:
    """People who may open the dashboard."""


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(people.ROLES, case_sensitive=False), required=True)
@data_option
def add(name: str, role: str, folder: DataFolder) -> None:
    """Add a user, and print a link that signs them in once.

    \b
    Example:
      spanwatch user add inspector --role reviewer
    """
    with store_of(folder).writing() as session:
        added = people.add_user(session, OPERATOR, name, role)
        url = people.sign_in_link(session, OPERATOR, added.name, folder.settings().dashboard_url)
    click.echo(url)


@user.command()
@click.argument("name")
@data_option
def link(name: str, folder: DataFolder) -> None:
    """Print a new link that signs a user in. It works once, within a day.

    \b
    Example:
      spanwatch user link admin
    """
    with store_of(folder).writing() as session:
        url = people.sign_in_link(session, OPERATOR, name, folder.settings().dashboard_url)
    click.echo(url)


@user.command()
@click.argument("name")
@data_option
def remove(name: str, folder: DataFolder) -> None:
    """Remove a user, and end their sign-ins.

    \b
    Example:
      spanwatch user remove inspector
    """
    with store_of(folder).writing() as session:
        people.remove_user(session, OPERATOR, name)
    click.echo(f"removed {name}")


@user.command("list")
@data_option
def list_(folder: DataFolder) -> None:
    """List users.

    \b
    Example:
      spanwatch user list
    """
    with store_of(folder).reading() as session:
        rows = [(each.name, each.role, each.signed_in_at or "never") for each in people.list_users(session)]
    echo_table(("name", "role", "last sign-in"), rows, "no users yet; `spanwatch serve` makes the first admin")


COMMANDS = (user,)
