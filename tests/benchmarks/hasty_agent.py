"""The real agent, with shorter waits, and a wall clock that is off by the days written in `<device file>.days`."""

import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from spanwatch_shared.console import prepare_process

if __name__ == "__main__":
    prepare_process()
    from spanwatch_edge import cli, clock, delivery

    days = Path(sys.argv[sys.argv.index("--config") + 1] + ".days")
    clock.Clock.wall = lambda _: datetime.now(UTC) + timedelta(days=int(days.read_text() or 0) if days.exists() else 0)
    cli.Pace = partial(delivery.Pace, first_timeout_s=5, longest_wait_s=10, heartbeat_s=5)
    cli.commands()
