"""Where a search's trials run: in its own process, or several at a time in others."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from typing import Any, Protocol

from ....core.types import State
from ....core.usercode.code import UserCode
from ....engine.factory.threads import limit_threads
from ..section.env import SearchEnv
from .outcomes import Objective, Order, TrialOutcome, attempt
from .processes import TrialProcesses

_PATIENCE = 5.0
"""The seconds that a command or a config gets to end, once its trial is abandoned."""


def job_of(env: SearchEnv, code: UserCode, threads: int, seed: int | None = None) -> State:
    """Describe the objective to a trial's process. `seed` replaces that of a tuned config."""
    is_command = env.objective.command is not None  # It keeps its own time, and needs time to end.
    return {
        "env": env.model_dump(exclude={"burn_in"}),
        "code": code.stored,
        "builder": None
        if env.objective.config is None
        else "rlrun.envs.search.objectives.tuned_config:hosted_objective",
        "threads": threads,
        "seed": seed,
        "timeout": None if is_command else env.objective.timeout,
        "patience": 0.0 if env.objective.python else _PATIENCE,
    }


def needs_process(job: State) -> bool:
    """Whether even a lone trial runs in another process: to be timed, or as a user's code may crash it."""
    return bool(job["timeout"] or job["code"])


class Executor(Protocol):
    def submit(self, order: Order, on_done: Callable[[Any], None]) -> None:
        """Start a trial. When it ends, some thread calls `on_done` with a future of its `TrialOutcome`."""
        ...

    def check(self) -> None:
        """Raise an error if the running trials will never end."""

    def close(self) -> None:
        """End the trials that still run."""


class InThisProcess(Executor):
    """Runs a trial at once, and lifts the agent's `limit` of one thread meanwhile."""

    def __init__(self, objective: Objective, limit: ExitStack) -> None:
        self._objective, self._limit = objective, limit

    def submit(self, order: Order, on_done: Callable[[Any], None]) -> None:
        future: Future[TrialOutcome] = Future()
        self._limit.close()
        try:
            future.set_result(attempt(self._objective, order))
        finally:
            self._limit.enter_context(limit_threads(1, with_torch=False))
        on_done(future)


class InProcesses(Executor):
    """Runs up to `count` trials at a time on this machine. `job` describes the objective."""

    def __init__(self, job: State, count: int) -> None:
        self._job, self._processes = job, TrialProcesses()
        self._threads, self._is_closed = ThreadPoolExecutor(count), Event()

    def submit(self, order: Order, on_done: Callable[[Any], None]) -> None:
        self._threads.submit(self._processes.run, self._job, order, self._is_closed.is_set).add_done_callback(
            on_done
        )

    def close(self) -> None:
        self._is_closed.set()
        self._threads.shutdown(cancel_futures=True)
        self._processes.close_idle()
