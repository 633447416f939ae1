"""Runs a workload: each contender in a fresh process of its own, taking turns."""

from __future__ import annotations

import ctypes
import mmap
import multiprocessing
import re
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench import tables
from bench.actions import Facts, Task
from bench.libraries import LIBRARIES, Unsupported
from bench.tables import Data
from bench.workloads import Workload

SHORTEST_SAMPLE = 0.1  # seconds; a quicker call is repeated for this long
WARM_UP_BELOW = 0.5  # seconds; a first call that is quicker does not count as a sample


@dataclass
class Settings:
    libraries: list[str]
    rounds: int
    budget: float
    rows: int | None
    trees: int | None
    cpu_time: bool


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def resident_mib(line: str) -> float:
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed would count as in use
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{line}:\s*(\d+)", status)[0]) / 1024


def touch_memory(mib: float) -> None:
    """A virtual machine hands idle pages back to its host, and they are slow to fetch again.

    Whether a contender meets such pages would depend on what the one before it happened to free.
    """
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE
    mmap.mmap(-1, int(mib * 2**20) + 1, flags).close()


def first_call(call: Callable[[], Any], clock: Callable[[], float]) -> tuple[Any, float, Facts]:
    """The outcome of a call, its time, and the memory and threads that it used."""
    before = resident_mib("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # starts a new high-water mark
    clocks = clock, time.perf_counter, time.process_time
    starts = [read() for read in clocks]
    outcome = call()
    seconds, wall, cpu = (read() - start for read, start in zip(clocks, starts, strict=True))
    peak, kept = resident_mib("VmHWM"), resident_mib("VmRSS")
    memory = {"peak MiB": max(peak - before, 0), "working MiB": max(peak - kept, 0)}
    return outcome, seconds, memory | {"busy threads": cpu / wall}


def turns(task: Task, data: Data, cpu_time: bool) -> Iterator[Facts]:
    """Take one more sample at each turn, and yield all that is known so far."""
    warnings.simplefilter("ignore")
    np.random.seed(0)  # scikit-learn's lone trees draw from it to break ties
    clock = cpu_seconds if cpu_time else time.perf_counter
    # A rehearsal loads the library's code, and finds out cheaply whether it can do the work.
    task.action(task.with_at_most(2), data.head(1000))[0]()

    call, judge = task.action(task, data)
    outcome, seconds, facts = first_call(call, clock)
    rows, columns = data.X.shape
    facts["working memory / X"] = facts["working MiB"] * 2**20 / (8 * rows * columns)
    facts |= judge(outcome)
    del outcome
    samples = facts["samples"] = []
    if seconds >= WARM_UP_BELOW:
        samples.append(seconds)
        yield facts
    while True:
        touch_memory(facts["peak MiB"])
        start, calls = clock(), 0
        while (elapsed := clock() - start) < SHORTEST_SAMPLE or not calls:
            call()
            if task.fresh_pages:
                ctypes.CDLL(None).malloc_trim(0)
            calls += 1
        samples.append(elapsed / calls)
        yield facts


_turns: Iterator[Facts]  # of the one contender that lives in this process


def _enter(task: Task, data: Data, cpu_time: bool) -> None:
    global _turns
    _turns = turns(task, data, cpu_time)


def _take_turn() -> Facts:
    return next(_turns)


def run(workload: Workload, settings: Settings) -> dict[str, Facts]:
    """Each contender's facts, or its reason for taking no part."""
    context = multiprocessing.get_context("forkserver")
    modules = [LIBRARIES[library].module for library in settings.libraries]
    context.set_forkserver_preload([__name__, "sklearn.ensemble", *modules])
    results: dict[str, Facts] = {}
    with ExitStack() as stack:
        waiting = {}
        for who, task in workload.tasks.items():
            if task.library in settings.libraries:
                waiting[who] = stack.enter_context(ProcessPoolExecutor(1, context))
                data = tables.load(task.table, task.form).head(settings.rows)
                task = task.with_at_most(settings.trees)
                waiting[who].submit(_enter, task, data, settings.cpu_time).result()

        for turn in range(1, settings.rounds + 1):
            for who, process in list(waiting.items()):
                try:
                    facts = results[who] = process.submit(_take_turn).result()
                except Unsupported as reason:
                    results[who] = {"note": str(reason)}
                    del waiting[who]
                    continue
                samples = facts["samples"]
                facts["seconds"] = statistics.median(samples)
                enough = turn >= workload.min_rounds and sum(samples) >= settings.budget
                if enough or "folds" in facts:  # scores do not change from turn to turn
                    del waiting[who]
    return results
