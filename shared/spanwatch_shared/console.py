"""How both programs behave in a terminal."""

import logging
import os
import signal
import threading
from typing import Any

import click

from spanwatch_shared.errors import SpanwatchError
from spanwatch_shared.names import clean_name


class Commands(click.Group):
    """Turns the errors that a user can mend into one line and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SpanwatchError as error:
            raise click.ClickException(str(error)) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error


class Positive(click.ParamType[float]):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = click.FLOAT.convert(value, param, ctx)
        if not 0 < number <= 1e6:
            self.fail(f"{value} is not a number above 0 and up to a million.", param, ctx)
        return number


class _Name(click.ParamType[str]):
    name = "name"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return clean_name(value)
        except SpanwatchError as error:
            self.fail(str(error), param, ctx)


NAME = _Name()


def prepare_process() -> None:
    """Call before numpy is imported. Work is spread by photo, so the libraries' own thread pools only burn CPU."""
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    for package in ("spanwatch_edge", "spanwatch_cloud", "spanwatch_dashboard"):
        logging.getLogger(package).setLevel(logging.INFO)


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C, a closed terminal or a service manager sets."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning
            # Set from another thread: the interrupted one may hold the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def one_line(text: str) -> str:
    """Text from a file name or a device, made safe for a terminal or a log."""
    return "".join(character if character.isprintable() else " " for character in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
