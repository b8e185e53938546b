"""Where a sweep's runs and a search's trials are done: on this machine or, in `cluster.py`, on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from ..errors import CutOff
from ..types import State
from .workers import ShouldStop, WorkerPool

POLL_SECONDS = 0.05
"""How long to wait for news of work, before looking whether to stop."""

Result = TypeVar("Result")
OnNews = Callable[[State], None]
Work = Callable[[WorkerPool, OnNews, ShouldStop], Result]
"""Has a worker of the pool do one thing, and may pass on news as JSON. It raises `CutOff` if it was stopped.

A cluster pickles it, so it is a `partial` of a module's function.
"""


class ClusterFailure(Exception):
    """A cluster could not do some work, through no fault of the work's own."""

    def __init__(self, text: str, workers_died: bool) -> None:
        super().__init__(text)
        self.workers_died = workers_died


class Executor(ABC):
    is_remote = False
    """Whether stopped work may still be ending once `close` has returned."""

    @abstractmethod
    def submit(self, work: Work[Result], on_news: OnNews | None = None, priority: int = 0) -> Future[Result]:
        """Queue some work. Other threads call `on_news`. A cluster starts the highest `priority` first."""

    def check(self) -> None:  # noqa: B027 (only a cluster can be lost)
        """Raise an error if the queued work will never end."""

    @abstractmethod
    def close(self) -> None:
        """Stop all work. Each future is then done, with `CutOff` if its work was not."""


class LocalExecutor(Executor):
    """Does `count` pieces of work at a time, in their order. Setting `stop` stops them, as closing does."""

    def __init__(self, count: int, stop: Event | None = None) -> None:
        self._threads, self._pool = ThreadPoolExecutor(count), WorkerPool()
        self._stop, self._is_closed = stop or Event(), False

    def _should_stop(self) -> bool:
        return self._stop.is_set() or self._is_closed

    def submit(self, work: Work[Result], on_news: OnNews | None = None, priority: int = 0) -> Future[Result]:
        return self._threads.submit(do, work, self._pool, on_news or (lambda news: None), self._should_stop)

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown()
        self._pool.close_idle()


def do(work: Work[Result], pool: WorkerPool, on_news: OnNews, should_stop: ShouldStop) -> Result:
    """Do some work, unless it was stopped while it was queued."""
    if should_stop():
        raise CutOff
    return work(pool, on_news, should_stop)
