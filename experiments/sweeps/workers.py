"""Hands a sweep's jobs to an executor, and follows each in the worker that trains it."""

import signal
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event

from ...core.errors import CutOff
from ...core.system.executors import POLL_SECONDS, ClusterFailure, Executor, OnNews
from ...core.system.workers import ShouldStop, Worker, WorkerDied, WorkerPool, close_workers
from ...core.types import State
from ...engine.factory.devices import WORKER_VARIABLE
from ...engine.storage.spec import stored_config
from .folder import MANIFEST
from .job import Job, wait_for_lock
from .messages import JobOutcome, Message, Report, decode

_MAIN = f"{__package__}.worker_main"


def run_jobs(jobs: Sequence[Job], executor: Executor, report: Report, stop: Event) -> None:
    """Do the jobs, and call `report` in this thread. However it ends, the runs save a checkpoint first."""
    inbox: SimpleQueue[tuple[Job, State | Future[JobOutcome]]] = SimpleQueue()
    pending: dict[str, tuple[Job, int]] = {}
    """Each job that has not ended, with the steps that its run had when it was submitted."""

    def submit(job: Job, priority: int = 0) -> None:
        pending[job.name] = job, _steps(job)
        future = executor.submit(partial(_run_job, job), lambda news: inbox.put((job, news)), priority)
        future.add_done_callback(lambda done: inbox.put((job, done)))

    try:
        for number, job in enumerate(jobs):
            submit(job, -number)
        while pending and not stop.is_set():
            executor.check()
            try:
                job, news = inbox.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if isinstance(news, Future):
                _, steps_before = pending.pop(job.name)
                # Dask gives up on a task that has seen four workers die, though a long run may outlive many.
                if isinstance(news.exception(), ClusterFailure) and _steps(job) > steps_before:
                    submit(job)
                    continue
            report(job.name, _message(job, news))
    finally:
        executor.close()
        for job, _ in pending.values() if executor.is_remote else ():
            wait_for_lock(job.folder, Event())
    while not inbox.empty():
        job, news = inbox.get()
        report(job.name, _message(job, news))


def _steps(job: Job) -> int:
    return job.read_record().get("steps", 0)


def _message(job: Job, news: State | Future[JobOutcome]) -> Message:
    if not isinstance(news, Future):
        return decode(news)
    try:
        return news.result()
    except CutOff:
        return JobOutcome("stopped", job.read_record())
    except ClusterFailure as failure:
        died = "its Dask workers kept dying before it reached another checkpoint."
        return JobOutcome("failed", job.read_record(), died if failure.workers_died else str(failure))


def _run_job(job: Job, pool: WorkerPool, on_news: OnNews, should_stop: ShouldStop) -> JobOutcome:
    threads = stored_config(job.setup, MANIFEST).train.threads
    try:
        worker = pool.take(_MAIN) or pool.start_numbered(partial(_start, threads))
    except OSError as error:
        return JobOutcome("failed", job.read_record(), f"cannot start a process: {error.strerror}.")
    with ExitStack() as retiring:
        retiring.callback(close_workers, [worker])  # A failure may have left it, or its GPU, unusable.
        outcome = _follow(worker, job, on_news, should_stop)
        if outcome.status == "finished" and not worker.was_stopped:
            retiring.pop_all()
            pool.put(worker, _MAIN)
    if outcome.status == "stopped":
        raise CutOff
    if outcome.error:
        job.record_failure(outcome.error)
    return outcome


def _start(threads: int | str, number: int) -> Worker:
    """Start a worker, which takes its GPU by its number."""
    # Nothing can limit Apple's BLAS once it is loaded. A run limits the other libraries itself.
    variables = {WORKER_VARIABLE: str(number), "VECLIB_MAXIMUM_THREADS": str(threads)}
    return Worker(_MAIN, variables, patience=None)


def _follow(worker: Worker, job: Job, on_news: OnNews, should_stop: ShouldStop) -> JobOutcome:
    worker.send(vars(job))
    try:
        while True:
            news, _ = worker.receive(should_stop=should_stop)
            if isinstance(message := decode(news), JobOutcome):
                return message
            on_news(news)
    except WorkerDied as death:
        # Those two signals end it only while it is starting, and has no handlers yet.
        if worker.was_stopped or should_stop() or death.code in (-signal.SIGINT, -signal.SIGTERM):
            return JobOutcome("stopped")
        when = " in the middle of the run" if death.code >= 0 else ""
        return JobOutcome("failed", job.read_record(), f"its process {death}{when}.")
