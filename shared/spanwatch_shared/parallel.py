"""Work on several photos at once. Decoders and ONNX Runtime release the interpreter's lock, so threads suffice."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import ParamSpec, TypeVar

from spanwatch_shared.errors import OutOfMemoryError, memory_guard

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


def run_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[tuple[Item, Future[Result]]]:
    """Yield each item with its result, in order. Work is done `within_memory`, and few results are ever held."""
    threads = min(cores(), 8)
    with ThreadPoolExecutor(threads) as pool:
        started: deque[tuple[Item, Future[Result]]] = deque()
        for item in items:
            started.append((item, pool.submit(within_memory, work, item)))
            if len(started) > threads:
                yield started.popleft()
        while started:
            yield started.popleft()
