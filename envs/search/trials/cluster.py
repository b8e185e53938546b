"""A search's trials on a Dask cluster. Each runs in a process of its own, beside its Dask worker."""

from collections.abc import Callable
from threading import Timer
from typing import Any
from uuid import uuid4

from ....core.errors import CutOff
from ....core.system.cluster import IDLE_SECONDS, Client, Future, Reschedule, lost_scheduler, task_is_unwanted
from ....core.types import State
from .outcomes import Order, TrialOutcome
from .processes import TrialProcesses

_processes = TrialProcesses()
"""The processes of the Dask worker that has imported this module."""


class OnCluster:
    def __init__(self, client: Client, job: State) -> None:
        self._client, self._job = client, job
        self._futures: list[Future] = []

    def submit(self, order: Order, on_done: Callable[[Any], None]) -> None:
        future = self._client.submit(_task, self._job, order, key=f"rlrun-trial-{uuid4().hex}")
        self._futures = [*(each for each in self._futures if not each.done()), future]
        future.add_done_callback(lambda done: on_done(_Ended(done)))

    def check(self) -> None:
        if self._client.status != "running":
            raise lost_scheduler()

    def close(self) -> None:
        for future in self._futures:
            future.release()


class _Ended:
    def __init__(self, future: Future) -> None:
        self._future = future

    def result(self) -> TrialOutcome:
        if self._future.cancelled():
            raise lost_scheduler()
        try:
            return TrialOutcome(*self._future.result())  # pyright: ignore[reportGeneralTypeIssues]
        except Exception as error:
            return TrialOutcome(0.0, error=f"Dask could not run it: {type(error).__name__}: {error}")


def _task(job: State, order: Order) -> list[Any]:
    try:
        return list(_processes.run(job, order, task_is_unwanted()))
    except CutOff:
        raise Reschedule from None
    finally:
        # Nothing tells a worker that a search is over, so a process that stays idle leaves by itself.
        timer = Timer(IDLE_SECONDS, _processes.close_idle, [IDLE_SECONDS])
        timer.daemon = True
        timer.start()
