"""The executor on a Dask cluster.

Each piece of work gets a process of its own, beside its Dask worker. Limits on threads hold for a whole
process, so runs that shared one would change each other's results, and a crash in one would end them all.
"""

import logging
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from threading import Event, Lock, Timer
from time import sleep
from typing import Any
from uuid import uuid4

from ..errors import CutOff, InputError, RunError, needs_extra
from ..types import State
from ..wording import clipped
from .executors import ClusterFailure, Executor, OnNews, Result, Work, do
from .workers import WorkerPool

with needs_extra("cluster", "--cluster", "a cluster"):
    from distributed import Client, KilledWorker, Reschedule, get_worker
    from distributed import Future as DaskFuture

__all__ = ["Client", "ClusterExecutor", "connected"]

log = logging.getLogger(__name__)

_pool = WorkerPool()
"""The processes of the Dask worker that has imported this module."""
_IDLE_SECONDS = 10.0
"""How long such a process waits for further work."""
_CONNECT_SECONDS = 5
_POLL_SECONDS = 0.1


@contextmanager
def connected(address: str, stop: Event) -> Generator[Client]:
    """Connect to a scheduler, and wait until it has a worker."""
    client = _connect(address)
    try:
        if not client.nthreads():
            log.warning("The scheduler at %s has no workers yet. Waiting for one.", address)
        while not client.nthreads():
            if stop.wait(_POLL_SECONDS):
                raise KeyboardInterrupt
        yield client
    finally:
        while client.status == "connecting":  # It soon gives up. Closing it now would log a traceback.
            sleep(_POLL_SECONDS)
        client.close()


def _connect(address: str) -> Client:
    remedy = "Give the address that `dask scheduler` prints, as in tcp://HOST:8786."
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError(f"--cluster has no address. {remedy}")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # Dask has no one type for a bad address.
        cause = str(error).rstrip(".") or type(error).__name__
        raise InputError(f"cannot reach a Dask scheduler at {clipped(address)}: {cause}. {remedy}") from error


class ClusterExecutor(Executor):
    is_remote = True

    def __init__(self, client: Client) -> None:
        self._client, self._topic, self._lock = client, f"rlrun-{uuid4().hex}", Lock()
        self._pending: dict[str, tuple[DaskFuture, Future[Any]]] = {}
        self._listeners: dict[str, OnNews] = {}
        """They outlast their work, since its result may overtake its news."""
        client.subscribe_topic(self._topic, self._pass_on)

    def _pass_on(self, event: tuple[float, State]) -> None:
        if on_news := self._listeners.get(event[1]["name"]):
            on_news(event[1]["news"])

    def submit(self, work: Work[Result], on_news: OnNews | None = None, priority: int = 0) -> Future[Result]:
        name, future = uuid4().hex, Future[Result]()
        if on_news:
            self._listeners[name] = on_news
        task = self._client.submit(_task, work, self._topic, name, key=(self._topic, name), priority=priority)
        self._pending[name] = task, future
        task.add_done_callback(lambda done: self._finish(name, done))
        return future

    def _finish(self, name: str, task: DaskFuture) -> None:
        result, failure = None, _lost_scheduler() if task.cancelled() else None
        if not failure:
            try:
                result = task.result()
            except Exception as error:
                text = f"Dask could not run it: {type(error).__name__}: {error}"
                failure = ClusterFailure(text, isinstance(error, KilledWorker))
        with self._lock:
            if name in self._pending:
                _, future = self._pending.pop(name)
                if failure:
                    future.set_exception(failure)
                else:
                    future.set_result(result)

    def check(self) -> None:
        if self._client.status != "running":
            raise _lost_scheduler()

    def close(self) -> None:
        with self._lock:
            while self._pending:
                _, (task, future) = self._pending.popitem()  # Those that wait go first, or they would start.
                task.release()  # A task stops once nobody wants its result.
                future.set_exception(CutOff())


def _lost_scheduler() -> RunError:
    return RunError("the Dask scheduler has gone. `rl resume` on the folder finishes what is left.")


def _task(work: Work[Result], topic: str, name: str) -> Result:
    """Do some work on a Dask worker, until its client gives it up or the worker closes."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def is_unwanted() -> bool:
        return task.state == "cancelled" or worker.status.name in ("closing", "closed")

    def on_news(news: State) -> None:
        with suppress(OSError):  # The worker has lost its scheduler, and is about to close.
            worker.log_event(topic, {"name": name, "news": news})

    try:
        return do(work, _pool, on_news, is_unwanted)
    except CutOff:
        raise Reschedule from None
    finally:
        # Nothing tells a Dask worker that a client is done, so a process that stays idle leaves by itself.
        timer = Timer(_IDLE_SECONDS, _pool.close_idle, [_IDLE_SECONDS])
        timer.daemon = True
        timer.start()
