"""A sweep's jobs on a Dask cluster.

A task trains in a process of its own, beside its Dask worker. Limits on threads hold for a whole process,
so runs that shared one would change each other's results, and a crash in one would end them all.
"""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from os import W_OK, access
from os.path import isdir
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import NamedTemporaryFile
from threading import Event, Timer
from typing import Any, cast
from uuid import uuid4

from ...core.errors import InputError
from ...core.system.cluster import (
    IDLE_SECONDS,
    Client,
    Future,
    KilledWorker,
    Reschedule,
    connected,
    get_worker,
    lost_scheduler,
    task_is_unwanted,
)
from ...core.system.servers import POLL_SECONDS
from .job import Job, wait_for_lock
from .messages import JobOutcome, Message, Report, decode, encode
from .workers import Workers

_workers = Workers()
"""The processes of the Dask worker that has imported this module."""


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client

    @classmethod
    @contextmanager
    def connected(cls, address: str, out: Path, stop: Event) -> Generator["Cluster"]:
        """Connect, wait for a worker, and check that the workers can write the sweep's folder `out`."""
        with connected(address, stop) as client:
            _check_storage(client, out.absolute())
            yield cls(client)

    def run(self, jobs: Sequence[Job], report: Report, stop: Event) -> None:
        """Do the jobs on the cluster, and call `report` in this thread, as `run_locally` does."""
        client, topic = self._client, f"rlrun-{uuid4().hex}"
        inbox: SimpleQueue[tuple[str, Message | Future]] = SimpleQueue()
        pending: dict[str, tuple[Job, Future, int]] = {}

        def submit(job: Job, priority: int = 0) -> None:
            future = client.submit(_task, job, topic, key=(topic, uuid4().hex), priority=priority)
            pending[job.name] = job, future, job.read_record().get("steps", 0)
            future.add_done_callback(lambda done: inbox.put((job.name, done)))

        client.subscribe_topic(topic, lambda event: inbox.put((event[1]["job"], decode(event[1]["message"]))))
        try:
            for number, job in enumerate(jobs):
                submit(job, -number)
            while pending and not stop.is_set():
                if client.status != "running":
                    raise lost_scheduler()
                try:
                    name, news = inbox.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
                if not isinstance(news, Future):
                    report(name, news)
                    continue
                job, _, steps_before = pending.pop(name)
                outcome = _outcome(job, news)
                # Dask gives up on a task that has seen four workers die, though a long run may outlive many.
                if news.status == "error" and outcome.record.get("steps", 0) > steps_before:
                    submit(job)
                else:
                    report(name, outcome)
        finally:
            for _, future, _ in reversed(pending.values()):  # Those that wait go first, or they would start.
                future.release()  # A task saves a checkpoint once nobody wants its result.
            for job, _, _ in pending.values():
                wait_for_lock(job.folder, Event())
        for job, _, _ in pending.values():
            report(job.name, JobOutcome("stopped", job.read_record()))


def _check_storage(client: Client, out: Path) -> None:
    folder = next(path for path in (out, *out.parents) if isdir(path))  # noqa: PTH112 (never raises)
    with ExitStack() as stack:
        try:
            token = stack.enter_context(NamedTemporaryFile(dir=folder, prefix=".rlrun-"))
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}.") from error
        try:
            answers: Any = client.run(_shares, token.name, on_error="return")
        except ImportError as error:
            answers = {"the workers": error}
    for worker, answer in answers.items():
        if isinstance(answer, ImportError):
            raise InputError(f"{worker} cannot import rlrun: {answer}. Install the same release there.")
    if strangers := [worker for worker, answer in answers.items() if answer is False]:
        raise InputError(
            f"{len(strangers)} of {len(answers)} workers, such as {strangers[0]}, cannot write in this "
            f"machine's {folder}. Put the sweep on storage that all of them mount under the same path."
        )


def _shares(token: str) -> bool:
    return Path(token).exists() and access(Path(token).parent, W_OK)


def _outcome(job: Job, future: Future) -> JobOutcome:
    if future.cancelled():
        raise lost_scheduler()
    try:
        return cast(JobOutcome, future.result())
    except KilledWorker:
        cause = "its Dask workers kept dying before it reached another checkpoint."
    except Exception as error:
        cause = f"Dask could not run it: {type(error).__name__}: {error}"
    return JobOutcome("failed", job.read_record(), cause)


def _task(job: Job, topic: str) -> JobOutcome:
    worker = get_worker()

    def report(name: str, message: Message) -> None:
        with suppress(OSError):  # The worker has lost its scheduler, and is about to close.
            worker.log_event(topic, {"job": name, "message": encode(message)})

    outcome = _workers.run(job, report, task_is_unwanted())
    # Nothing tells a worker that a sweep is over, so a process that gets no further job leaves by itself.
    timer = Timer(IDLE_SECONDS, _workers.close_idle)
    timer.daemon = True
    timer.start()
    if outcome.status == "stopped":
        raise Reschedule
    return outcome
