"""The edge's commands."""

import os
from contextlib import closing
from pathlib import Path

import click

from spanwatch_edge import bench as timing
from spanwatch_edge import check as checks
from spanwatch_edge.agent import Agent
from spanwatch_edge.clock import Clock
from spanwatch_edge.delivery import Pace
from spanwatch_edge.intake import Job
from spanwatch_edge.memory import return_large_blocks_at_once
from spanwatch_edge.sources.folders import Folders
from spanwatch_edge.spool import Spool
from spanwatch_shared.console import NAME, Commands, Positive, count, stop_on_signals
from spanwatch_shared.errors import SpanwatchError, UnreadableError
from spanwatch_shared.pictures.photos import read_content
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.signatures.crack_hash import CrackHasher, read_hasher, shipped_hasher
from spanwatch_shared.strict_toml import read_toml

_PATH = click.Path(path_type=Path, readable=False)
_config_option = click.option(
    "--config", "config_path", required=True, type=_PATH, help="The file that `spanwatch device add` wrote."
)


@click.group(cls=Commands)
@click.version_option(package_name="spanwatch")
def commands() -> None:
    """The spanwatch agent: turns photos into signatures and delivers them."""


@commands.command()
@click.argument("sources", nargs=-1, required=True, type=_PATH)
@_config_option
@click.option("--spool", "spool_path", type=_PATH, help="Where frames wait. [default: in ~/.local/state/spanwatch]")
@click.option("--once", is_flag=True, help="Exit when every frame is complete, instead of watching for more photos.")
@click.option("--timeout", "timeout_s", type=Positive(), help="Stop after this many seconds. Frames stay in the spool.")
@click.option("--bridge", help="Needed if the device may report on several.")
@click.option("--view", type=NAME, help="The part of the bridge that the photos show.")
@click.option("--mm-per-px", type=Positive(), help="The photos' scale, if it is known.")
def run(
    sources: tuple[Path, ...],
    config_path: Path,
    spool_path: Path | None,
    once: bool,
    timeout_s: float | None,
    bridge: str | None,
    view: str | None,
    mm_per_px: float | None,
) -> None:
    """Deliver the photos in SOURCES, which are files and folders.

    \b
    Example:
      spanwatch-edge run /media/card --config drone-1.toml --once
    """
    stop = stop_on_signals()
    return_large_blocks_at_once()
    config = read_toml(config_path, DeviceFile)
    bridge = bridge or (config.bridges[0] if len(config.bridges) == 1 else None)
    if bridge is None or bridge not in config.bridges:
        raise click.UsageError(f"--bridge must be one of this device's bridges: {', '.join(config.bridges)}")
    hasher = _hasher(config, config_path)
    source = Folders(sources, watch=not once)
    with closing(Spool(spool_path or _default_spool(config), config.spool_mb * 1e6)) as spool:
        if once and not source.left and not spool.slots("waiting") and not spool.losses:
            raise SpanwatchError(f"no photos in {', '.join(map(str, sources))}, and none waiting in the spool")
        agent = Agent(config, Job(source, hasher, bridge, view, mm_per_px, once), spool, Clock(), Pace())
        try:
            agent.run(stop, timeout_s)
        finally:
            click.echo(_summary(agent))
    unfinished = once and (agent.delivery.backlog or agent.intake.left)
    if agent.intake.failed or spool.losses.this_run or unfinished:
        raise SystemExit(1)


@commands.command()
@_config_option
@click.option("--timeout", "timeout_s", type=Positive(), default=15, show_default=True, help="Seconds for each step.")
def check(config_path: Path, timeout_s: float) -> None:
    """Try the broker, credentials, worker and clock, and name what is wrong.

    \b
    Example:
      spanwatch-edge check --config drone-1.toml
    """
    config = read_toml(config_path, DeviceFile)
    for line in checks.check(config, _hasher(config, config_path).recipe, timeout_s):
        click.echo(f"ok  {line}")


@commands.command()
@click.argument("photo", required=False, type=_PATH)
def bench(photo: Path | None) -> None:
    """Time the work for one PHOTO (or a made-up one of 16.5 MP) on one core.

    \b
    Example:
      spanwatch-edge bench DJI_0001.JPG
    """
    try:
        times_ms = timing.time_parts(read_content(photo) if photo else timing.stand_in_photo(), shipped_hasher())
    except UnreadableError as error:
        raise SpanwatchError(f"{photo}: {error}") from error
    for part, ms in times_ms.items():
        click.echo(f"{part:<30} {ms:8.1f} ms {ms / times_ms[timing.BARE_DECODE]:6.1f} × decode")


def _hasher(config: DeviceFile, config_path: Path) -> CrackHasher:
    return read_hasher(config_path.parent / config.crack_hash) if config.crack_hash else shipped_hasher()


def _default_spool(config: DeviceFile) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "spanwatch" / f"{config.device}-{config.site}"


def _summary(agent: Agent) -> str:
    parts = [f"{count(agent.delivery.completed, 'frame')} complete", f"{agent.uplink.payload_bytes} bytes sent"]
    others = {
        "waiting in the spool": agent.delivery.backlog,
        "not read yet": agent.intake.left,
        "unreadable": agent.intake.failed,
        **{f"given up ({cause})": number for cause, number in agent.spool.losses.this_run.items()},
    }
    return ", ".join(parts + [f"{number} {what}" for what, number in others.items() if number])
