"""Ordered maps over threads or over the caller's executor, and their progress bar.

Threads last for one call, so none is running when the process forks.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_WAKE_SECONDS = 0.05  # on Windows, Ctrl-C does not end a wait

_executor: ContextVar[tuple[Executor, int]] = ContextVar("executor")
# The errors so far of each map that this thread works for.
_failures: ContextVar[tuple[list[BaseException], ...]] = ContextVar("failures", default=())


class _Abandoned(BaseException):
    """Ends a thread whose result nobody is waiting for."""


@contextmanager
def use_executor(executor: Executor, n_batches: int = 16) -> Iterator[None]:
    """Grow the trees of forests and grid searches on `executor` inside a `with` block.

    Any `concurrent.futures.Executor` serves, such as a process pool or Dask's
    `client.get_executor()`; its workers need sapwood. Each forest goes out in at most `n_batches`
    batches of trees, and the data travels once with each: ask for at least one batch a worker.
    A batch runs on `n_jobs` threads. The model is the one that a local fit gives, bit for bit.
    """
    if not callable(getattr(executor, "submit", None)):
        raise ValueError(f"executor must be a concurrent.futures.Executor; got {executor!r}.")
    if not isinstance(n_batches, int) or n_batches < 1:
        raise ValueError(f"n_batches must be a whole number from 1; got {n_batches!r}.")
    token = _executor.set((executor, n_batches))
    try:
        yield
    finally:
        _executor.reset(token)


def executor_in_use() -> bool:
    return _executor.get(None) is not None


def on_executor(
    function: Callable[[Sequence[Item]], list[Result]],
    items: Sequence[Item],
    advance: Callable[[int], object],
) -> list[Result]:
    """Send batches of items to the executor in use; `function` gives one result an item."""
    executor, n_batches = _executor.get()
    futures: list[Future[list[Result]]] = []
    try:
        for batch in even_slices(len(items), n_batches):
            futures.append(executor.submit(function, items[batch]))
        for finished in _as_finished(futures):
            advance(len(finished))
    finally:
        for future in futures:
            future.cancel()
    return [result for future in futures for result in future.result()]


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None is one, -1 all cores, -2 all but one."""
    if n_jobs is None or n_jobs > 0:
        return int(n_jobs or 1)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, (cores or 1) + 1 + int(n_jobs))


def even_slices(n_items: int, at_most: int) -> list[slice]:
    """Cut a range into non-empty slices of nearly one size."""
    n_slices = max(1, min(n_items, at_most))
    edges = (n_items * i // n_slices for i in range(n_slices + 1))
    return [slice(start, stop) for start, stop in pairwise(edges)]


def in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    """Map in order. An error or Ctrl-C stops every thread at its next item or `checkpoint`."""
    if n_threads <= 1:
        return list(map(function, items))

    from threading import Event, Thread

    waiting = deque(enumerate(items))
    results: list[Any] = [None] * len(waiting)
    failures: list[BaseException] = []
    helpers: list[tuple[Thread, Event]] = []

    def work(done: Event) -> None:
        _failures.set((*_failures.get(), failures))
        try:
            while True:
                checkpoint()
                try:
                    index, item = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        except BaseException as error:
            failures.append(error)
        finally:
            done.set()

    try:
        for _ in range(min(n_threads, len(results)) - 1):
            done = Event()
            helper = Thread(target=copy_context().run, args=(work, done), name="sapwood")
            try:
                helper.start()
            except RuntimeError as error:  # no room for the thread's stack
                raise MemoryError("Could not start another thread; lower n_jobs.") from error
            helpers.append((helper, done))
        copy_context().run(work, Event())
        for _, done in helpers:  # not `join`, which takes a thread for ended if Ctrl-C breaks it
            while not done.wait(_WAKE_SECONDS):
                pass
    except BaseException as error:
        failures.append(error)
    for helper, _ in helpers:
        helper.join()
    if failures:
        raise max(failures, key=lambda failure: isinstance(failure, KeyboardInterrupt))
    return results


def checkpoint() -> None:
    """Long work calls this often. Only the main thread sees Ctrl-C; the others learn of it here."""
    if any(_failures.get()):
        raise _Abandoned


def _as_finished(futures: Iterable[Future[Result]]) -> Iterator[Result]:
    from concurrent.futures import FIRST_COMPLETED, wait

    pending = set(futures)
    while pending:
        done, pending = wait(pending, _WAKE_SECONDS, FIRST_COMPLETED)
        checkpoint()
        for future in done:
            yield future.result()


@contextmanager
def progress(total: int, shown: object, unit: str) -> Iterator[Callable[[int], object]]:
    """Give a function that advances a progress bar, which is drawn only if `shown` is true."""
    if not shown:
        yield lambda steps: None
        return

    from tqdm import tqdm

    with tqdm(total=total, unit=unit) as bar:
        yield bar.update
