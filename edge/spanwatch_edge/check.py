"""Try each thing that an agent needs, and name the first that is wrong."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import TypeVar

from spanwatch_edge.uplink import Uplink
from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.protocol.device_file import DeviceFile
from spanwatch_shared.protocol.messages import Answer, Down, Heartbeat, ViewKey, ViewReport, encode, kind_of
from spanwatch_shared.protocol.views import ViewSettings

Found = TypeVar("Found")

_EARLIEST = datetime(2026, 1, 1, tzinfo=UTC)  # older than any release
_CLOCK_TOLERANCE_S = 300
_CLOCK_ADVICE = "set it, or turn on NTP with `timedatectl set-ntp true`"


def check_link(
    config: DeviceFile, recipe: str, timeout_s: float, views: Iterable[ViewKey], say: Callable[[str], None]
) -> dict[ViewKey, ViewSettings]:
    """Check the link, saying a line for each part, and raise at one that fails. Returns the views' settings."""
    wake = threading.Event()
    uplink = Uplink(config, wake)

    def wait_for(probe: Callable[[], Found]) -> Found:
        deadline = time.monotonic() + timeout_s
        while not (found := probe()) and time.monotonic() < deadline:
            wake.wait(0.1)
            wake.clear()
        return found

    try:
        uplink.open()
        wait_for(lambda: uplink.ready or uplink.trouble)
        if not uplink.ready:
            cause = uplink.trouble or f"no route to {config.host}:{config.port}: no answer in {timeout_s:g} s"
            past = f"; this device's clock is in the past ({datetime.now(UTC):%Y-%m-%d}): {_CLOCK_ADVICE}"
            raise SpanwatchError(cause + (past if datetime.now(UTC) < _EARLIEST else ""))
        say(f"broker: {config.host}:{config.port} answers{' and its certificate is good' if config.tls else ''}")
        say(f"credentials: signed in as {config.device}")
        heartbeat = Heartbeat(
            serial=random.getrandbits(40),
            version=version("spanwatch"),
            recipe=recipe,
            views=tuple(map(ViewReport, views)),
        )
        uplink.publish(kind_of(heartbeat), encode(heartbeat))
        replies = wait_for(lambda: [reply for reply in uplink.replies() if _answers(reply, heartbeat)])
        for line in _check_answer(reply := replies[0] if replies else None, recipe, timeout_s):
            say(line)
        return dict(reply.views) if isinstance(reply, Answer) else {}
    finally:
        uplink.close()


def _answers(reply: Down, heartbeat: Heartbeat) -> bool:
    return reply.serial == heartbeat.serial if isinstance(reply, Answer) else reply.key is None


def _check_answer(reply: Down | None, recipe: str, timeout_s: float) -> Iterator[str]:
    if reply is None:
        raise SpanwatchError(f"no worker answered in {timeout_s:g} s: the broker is up, but `spanwatch worker` is not")
    if not isinstance(reply, Answer):
        raise SpanwatchError(reply.reason if reply.revoked else f"a worker answered, but: {reply.reason}")
    yield "worker: answers"
    if not reply.knows_recipe:
        raise SpanwatchError(f"the server has no model for this device's recipe {recipe}: upgrade the server")
    yield f"recipe: the server has a model for {recipe}"
    ahead_s = (datetime.now(UTC) - reply.time).total_seconds()
    if abs(ahead_s) > _CLOCK_TOLERANCE_S:
        raise SpanwatchError(
            f"this device's clock is in the {'future' if ahead_s > 0 else 'past'}: "
            f"{datetime.now(UTC):%Y-%m-%d %H:%M} here, {reply.time:%Y-%m-%d %H:%M} on the server (UTC); {_CLOCK_ADVICE}"
        )
    yield f"clock: within {abs(ahead_s) + 0.5:.0f} s of the server's"
