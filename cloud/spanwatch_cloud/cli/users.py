"""`user` and `token`."""

import click

from spanwatch_cloud.actions import people, signing_in
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import data_option, echo_table, store_of
from spanwatch_cloud.queries.people import list_api_tokens, list_users
from spanwatch_cloud.settings import DataFolder


@click.group()
def user() -> None:
    """People who may open the dashboard.

    \b
    Example:
      spanwatch user add ann --role reviewer
    """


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
        url = signing_in.sign_in_link(session, OPERATOR, added.name, folder.settings().dashboard_url)
    click.echo(url)


@user.command()
@click.argument("name")
@click.option("--reset", is_flag=True, help="Also end their password, their sign-ins and a lockout.")
@data_option
def link(name: str, reset: bool, folder: DataFolder) -> None:
    """Print a new link that signs a user in, to choose a password. It works once, within a day.

    \b
    Example:
      spanwatch user link admin
    """
    with store_of(folder).writing() as session:
        if reset:
            url = signing_in.reset_password(session, OPERATOR, folder, name)
        else:
            url = signing_in.sign_in_link(session, OPERATOR, name, folder.settings().dashboard_url)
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
        people.remove_user(session, OPERATOR, folder, name)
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
        rows = [(each.name, each.role, each.signed_in_at or "never") for each in list_users(session, OPERATOR)]
    echo_table(("name", "role", "last sign-in"), rows, "no users yet; `spanwatch serve` makes the first admin")


@click.group()
def token() -> None:
    """Keys to the read-only API.

    \b
    Example:
      spanwatch token add gis
    """


@token.command("add")
@click.argument("name")
@data_option
def add_token(name: str, folder: DataFolder) -> None:
    """Print a new token. It is not shown again.

    \b
    Example:
      spanwatch token add gis
    """
    with store_of(folder).writing() as session:
        secret = signing_in.add_api_token(session, OPERATOR, name)
    click.echo(secret)


@token.command()
@click.argument("name")
@data_option
def revoke(name: str, folder: DataFolder) -> None:
    """End a token.

    \b
    Example:
      spanwatch token revoke gis
    """
    with store_of(folder).writing() as session:
        signing_in.revoke_api_token(session, OPERATOR, folder, name)
    click.echo(f"revoked {name}")


@token.command("list")
@data_option
def list_tokens(folder: DataFolder) -> None:
    """List tokens.

    \b
    Example:
      spanwatch token list
    """
    with store_of(folder).reading() as session:
        rows = list_api_tokens(session, OPERATOR)
    echo_table(("name", "added"), rows, "no tokens")


COMMANDS = (user, token)
