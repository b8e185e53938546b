"""Where a search's trials run: in its own process, or several at a time in others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from threading import Event
from time import monotonic

from ....core.errors import CutOff
from ....core.system.executors import Executor, LocalExecutor, OnNews
from ....core.system.processes import thread_limits
from ....core.system.workers import STOP, ShouldStop, Worker, WorkerDied, WorkerPool, close_workers
from ....core.types import State
from ....core.usercode.code import UserCode
from ....engine.factory.threads import limit_threads
from ..section.env import SearchEnv
from .outcomes import Objective, Order, TrialOutcome, attempt

_START_SECONDS = 300.0
"""How long importing an objective may take, if its trials have a time limit."""
_PATIENCE = 5.0
"""The seconds that a command or a config gets to end, once its trial is abandoned."""


def job_of(env: SearchEnv, code: UserCode, threads: int, seed: int | None = None) -> State:
    """Describe the objective to a trial's process. `seed` replaces that of a tuned config."""
    is_command = env.objective.command is not None  # It keeps its own time, and needs time to end.
    builder = "rlrun.envs.search.objectives.tuned_config:hosted_objective"
    return {
        "env": env.model_dump(exclude={"burn_in"}),
        "code": code.stored,
        "builder": None if env.objective.config is None else builder,
        "threads": threads,
        "seed": seed,
        "timeout": None if is_command else env.objective.timeout,
        "patience": 0.0 if env.objective.python else _PATIENCE,
    }


def needs_process(job: State) -> bool:
    """Whether even a lone trial runs in another process: to be timed, or as a user's code may crash it."""
    return bool(job["timeout"] or job["code"])


class TrialExecutor(ABC):
    @abstractmethod
    def submit(self, order: Order) -> Future[TrialOutcome]:
        """Start a trial."""

    def check(self) -> None:  # noqa: B027 (only a cluster can be lost)
        """Raise an error if the running trials will never end."""


class InThisProcess(TrialExecutor):
    """Runs a trial at once, and lifts the agent's `limit` of one thread meanwhile."""

    def __init__(self, objective: Objective, limit: ExitStack) -> None:
        self._objective, self._limit = objective, limit

    def submit(self, order: Order) -> Future[TrialOutcome]:
        future: Future[TrialOutcome] = Future()
        self._limit.close()
        try:
            future.set_result(attempt(self._objective, order))
        finally:
            self._limit.enter_context(limit_threads(1, with_torch=False))
        return future


class _InWorkers(TrialExecutor):
    def __init__(self, executor: Executor, job: State) -> None:
        self._executor, self._job = executor, job

    def submit(self, order: Order) -> Future[TrialOutcome]:
        return self._executor.submit(partial(run_trial, self._job, order))

    def check(self) -> None:
        self._executor.check()


@contextmanager
def in_workers(env: SearchEnv, job: State, stop: Event) -> Generator[TrialExecutor]:
    """Run trials in workers, here or on `env.cluster`, so that a crash or a hang costs only its own trial."""
    with ExitStack() as stack:
        if env.cluster:
            from ....core.system.cluster import ClusterExecutor, connected  # It needs an extra.

            executor = ClusterExecutor(stack.enter_context(connected(env.cluster, stop)))
        else:
            executor = LocalExecutor(env.count)
        yield _InWorkers(stack.enter_context(closing(executor)), job)


def run_trial(
    job: State,
    order: Order,
    pool: WorkerPool,
    on_news: OnNews | None = None,
    should_stop: ShouldStop = lambda: False,
) -> TrialOutcome:
    """Run a trial in a worker that is free. A trial has no news. Raises `CutOff` once `should_stop` holds."""
    if not (worker := pool.take(job)):
        try:
            worker = Worker(f"{__package__}.server", thread_limits(job["threads"]), job["patience"])
        except OSError as error:
            return TrialOutcome(0.0, error=f"cannot start a process: {error.strerror}")
        worker.send(job)
    with ExitStack() as retiring:
        retiring.callback(close_workers, [worker], job["patience"])
        retiring.callback(worker.send, STOP)
        outcome = _follow(worker, order, timeout := job["timeout"] or math.inf, should_stop)
        if worker.was_overdue:
            return TrialOutcome(timeout, error=f"it timed out after {timeout:g} s")
        if worker.was_stopped or should_stop():
            raise CutOff
        if not outcome.has_died:
            retiring.pop_all()
            pool.put(worker, job)
    return outcome


def _follow(worker: Worker, order: Order, timeout: float, should_stop: ShouldStop) -> TrialOutcome:
    worker.send(order)
    began = monotonic()
    try:
        worker.receive(timeout + _START_SECONDS, should_stop)  # It says that the trial has started.
        began = monotonic()
        return TrialOutcome(*worker.receive(timeout, should_stop)[0])
    except WorkerDied as death:
        return TrialOutcome(round(monotonic() - began, 3), error=f"its process {death}", has_died=True)
