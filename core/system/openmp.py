"""Keeps torch's threads from spinning while other processes need the cores.

GNU OpenMP's threads spin for milliseconds as they wait for each other. That is fastest on idle cores, but
tens of times slower than one thread once one of them has to share its core. `OMP_WAIT_POLICY` is read only
when the library loads, and would slow idle machines down. But the library also stops spinning for as long
as it has more threads than the machine has CPUs (see GOMP_SPINCOUNT in its manual). So while the cores are
in demand, a team of that many threads is kept asleep. The run's own threads and sums stay as they are.
"""

import os
import threading
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

_PERIOD = 0.2
"""The seconds between two looks at the load."""
_CALM_PERIODS = 5
"""For how many periods the cores must be free before the threads spin again."""
_SLACK = 0.25
"""The share of a core that other processes may take from the run's threads without counting as busy."""


@contextmanager
def yielding_to_others(threads: int) -> Generator[None]:
    """Within this block, OpenMP's threads wait asleep whenever fewer than `threads` cores are free."""
    found = ThreadpoolController().select(prefix="libgomp").lib_controllers if threads > 1 else []
    if not found or not hasattr(os, "sched_getaffinity"):
        yield
        return
    ended = threading.Event()
    watcher = threading.Thread(target=_watch, args=([each.dynlib for each in found], threads, ended))
    watcher.daemon = True
    with suppress(RuntimeError):  # No further thread may be started.
        watcher.start()
    try:
        yield
    finally:
        ended.set()


@contextmanager
def one_thread() -> Generator[None]:
    """Give the calling thread's OpenMP one thread. Unlike torch's own setting, this clears no cache."""
    with _libraries().limit(limits=1):
        yield


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _watch(libraries: list[Any], threads: int, ended: threading.Event) -> None:
    load = _Load()

    def is_busy() -> bool:
        return load.free_cores() < threads - _SLACK

    while not ended.wait(_PERIOD):
        if is_busy():
            with _sleeping_team(libraries):
                calm = 0
                while calm < _CALM_PERIODS and not ended.wait(_PERIOD):
                    calm = 0 if is_busy() else calm + 1


class _Load:
    """Measures how many of its cores other processes leave to this one."""

    def __init__(self) -> None:
        self._cpus = os.sched_getaffinity(0)
        self._last = self._clocks()

    def free_cores(self) -> float:
        """Return the mean since the last call."""
        (then, had), self._last = self._last, self._clocks()
        now, has = self._last
        return (has - had) / (now - then)

    def _clocks(self) -> tuple[float, float]:
        """Return the time, and the seconds for which the cores have been idle or this process's."""
        idle = 0.0
        with suppress(OSError):  # Without the system's counts, only the process's own time is known.
            times: list[Any] = psutil.cpu_times(percpu=True)
            if max(self._cpus) < len(times):  # A container may number its CPUs anew.
                times = [times[cpu] for cpu in self._cpus]
            idle = sum(each.idle + each.iowait for each in times)
        return time.monotonic(), idle + time.process_time()


@contextmanager
def _sleeping_team(libraries: list[Any]) -> Generator[None]:
    """Keep a team of more threads than CPUs. It lasts as long as the thread that first called it."""
    size, dismissed = (os.cpu_count() or 1) + 1, threading.Event()

    def lead() -> None:
        for library in libraries:
            if _may_start(size):
                library.GOMP_parallel(library.omp_get_thread_num, None, size, 0)
        dismissed.wait()

    with suppress(RuntimeError):
        threading.Thread(target=lead, daemon=True).start()
    try:
        yield
    finally:
        dismissed.set()


def _may_start(count: int) -> bool:
    """Whether the system allows this many more threads. OpenMP would end the process if it did not."""
    tried, started = threading.Event(), []
    with suppress(RuntimeError):
        for _ in range(count):
            (thread := threading.Thread(target=tried.wait, daemon=True)).start()
            started.append(thread)
    tried.set()
    for thread in started:
        thread.join()
    return len(started) == count
