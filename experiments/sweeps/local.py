"""A sweep's jobs on this machine."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

from ...core.system.servers import POLL_SECONDS
from .job import Job
from .messages import Message, Report
from .workers import Workers


def run_locally(jobs: Sequence[Job], at_once: int, report: Report, stop: Event) -> None:
    """Do the jobs, and call `report` in this thread. However it ends, the runs save a checkpoint first."""
    workers, leaving = Workers(), Event()
    inbox: SimpleQueue[tuple[str, Message]] = SimpleQueue()

    def post(name: str, message: Message) -> None:
        inbox.put((name, message))

    def run_job(job: Job) -> None:
        post(job.name, workers.run(job, post, lambda: stop.is_set() or leaving.is_set()))

    threads = ThreadPoolExecutor(at_once)
    try:
        for future in [threads.submit(run_job, job) for job in jobs]:
            while not (future.done() and inbox.empty()):
                with suppress(Empty):
                    report(*inbox.get(timeout=POLL_SECONDS))
            future.result()
    finally:
        leaving.set()
        threads.shutdown(cancel_futures=True)
        workers.close_idle()
