"""`job`."""

import click

from spanwatch_cloud.actions import jobs, uploads
from spanwatch_cloud.actions.people import OPERATOR
from spanwatch_cloud.cli.common import data_option, echo_json, echo_table, json_option, store_of
from spanwatch_cloud.queries.jobs import list_jobs
from spanwatch_cloud.settings import DataFolder
from spanwatch_shared.console import count

_id_argument = click.argument("job_id", metavar="ID", type=int)


@click.group()
def job() -> None:
    """The server's long work: uploads, retraining and rescoring.

    \b
    Example:
      spanwatch job list
    """


@job.command("list")
@json_option
@data_option
def list_(as_json: bool, folder: DataFolder) -> None:
    """List the jobs with their progress: the unfinished ones, then the newest.

    \b
    Example:
      spanwatch job list --json
    """
    with store_of(folder).reading() as session:
        listed = list_jobs(session)
    if as_json:
        echo_json(listed)
    else:
        rows = ((j.id, j.kind, j.bridge, j.by, j.asked_at, j.state, f"{j.progress:.0%}", j.message) for j in listed)
        echo_table(("id", "kind", "bridge", "by", "asked at", "state", "progress", "message"), rows, "no jobs")


@job.command()
@_id_argument
@data_option
def cancel(job_id: int, folder: DataFolder) -> None:
    """Stop a job. An upload's files stay on disk until it is resumed or discarded.

    \b
    Example:
      spanwatch job cancel 12
    """
    with store_of(folder).writing() as session:
        jobs.cancel(session, OPERATOR, job_id)
    click.echo(f"job {job_id} is cancelled")


@job.command()
@_id_argument
@data_option
def resume(job_id: int, folder: DataFolder) -> None:
    """Queue a cancelled or failed job again.

    \b
    Example:
      spanwatch job resume 12
    """
    with store_of(folder).writing() as session:
        jobs.resume(session, OPERATOR, job_id)
    click.echo(f"job {job_id} is queued")


@job.command()
@_id_argument
@data_option
def discard(job_id: int, folder: DataFolder) -> None:
    """Delete the files that a cancelled or failed upload has not imported.

    \b
    Example:
      spanwatch job discard 12
    """
    with store_of(folder).writing() as session:
        discarded = uploads.discard_rest(session, OPERATOR, folder, job_id)
    click.echo(f"discarded {count(discarded, 'file')}")


COMMANDS = (job,)
