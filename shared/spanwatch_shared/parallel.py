"""Work on several photos at once: in processes if the program is ours, and in threads in someone else's."""

import ctypes
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, ParamSpec, TypeVar

from spanwatch_shared import console
from spanwatch_shared.errors import OutOfMemoryError, SpanwatchError, memory_guard

Item = TypeVar("Item")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


class _Turns:
    """A lock that is held by any number of threads together, or by one alone."""

    def __init__(self) -> None:
        self._door, self._changed, self._inside = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._door, self._changed:
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._door:
            with self._changed:
                self._changed.wait_for(lambda: not self._inside)
            yield


_memory = _Turns()
_FORKED_FROM, _PR_SET_PDEATHSIG = 3, 1
_inherited: list[Callable[[Any], Any]] = []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def within_memory(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
    """Do the work on one picture, and raise OutOfMemoryError if it does not fit.

    Another thread's picture may have taken the memory, so work that runs out is done once more, alone. It must be
    safe to repeat, and must not itself call this function.
    """
    with suppress(OutOfMemoryError), _memory.together(), memory_guard():
        return work(*args, **kwargs)
    with _memory.alone(), memory_guard():
        return work(*args, **kwargs)


def run_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], portable: bool = False
) -> Iterator[tuple[Item, Future[Result]]]:
    """Yield each item with its result, in order. Work is done `within_memory`, and few results are ever held.

    It is `portable` if its items and results can be pickled and it uses no database. Tracing holds the interpreter's
    lock, so only then are all cores kept busy.
    """
    workers, first = min(cores(), 8), list(islice(rest := iter(items), _FORKED_FROM if portable else 0))
    forks = len(first) == _FORKED_FROM and workers > 1 and console.is_our_process() and sys.platform == "linux"
    items, pool = chain(_taken(first), rest), _pool(work, workers, forks)
    started: deque[tuple[Item, Future[Result]]] = deque()
    try:
        for item in items:
            started.append((item, pool.submit(_in_child, item) if forks else pool.submit(within_memory, work, item)))
            if len(started) > workers + forks:
                yield _finished(*started.popleft())
        while started:
            yield _finished(*started.popleft())
    except BrokenExecutor as error:
        raise SpanwatchError("a helping process was ended, perhaps for lack of memory; run this again") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _taken(items: list[Item]) -> Iterator[Item]:
    while items:
        yield items.pop(0)


def _finished(item: Item, future: Future[Result]) -> tuple[Item, Future[Result]]:
    if isinstance(error := future.exception(), BrokenExecutor):
        raise error
    return item, future


def _pool(work: Callable[[Item], Result], workers: int, forks: bool) -> Executor:
    if not forks:
        return ThreadPoolExecutor(workers)
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin_child, (work, os.getpid()))


def _begin_child(work: Callable[[Any], Any], parent: int) -> None:
    """A child has the loaded models from its parent, and ends with it."""
    gc.freeze()  # so that it never closes what it has inherited
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if os.getppid() != parent:
        os._exit(1)
    _inherited.append(work)


def _in_child(item: Any) -> Any:
    return within_memory(_inherited[-1], item)
