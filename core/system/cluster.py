"""Connecting to a Dask cluster, for a sweep's runs or a search's trials."""

import logging
from collections.abc import Callable, Generator
from contextlib import contextmanager
from threading import Event
from time import sleep

from ..errors import InputError, RunError, needs_extra
from ..wording import clipped

with needs_extra("cluster", "--cluster", "a cluster"):
    from distributed import Client, Future, KilledWorker, Reschedule, get_worker

__all__ = ["Client", "Future", "KilledWorker", "Reschedule", "get_worker"]

log = logging.getLogger(__name__)

IDLE_SECONDS = 10.0
"""How long a process beside a Dask worker waits for further work."""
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


def lost_scheduler() -> RunError:
    return RunError("the Dask scheduler has gone. `rl resume` on the folder finishes what is left.")


def task_is_unwanted() -> Callable[[], bool]:
    """Within a task, return the test of whether its client has given it up, or its worker is closing."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled" or worker.status.name in ("closing", "closed")
