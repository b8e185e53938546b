"""Processes that train one run after another."""

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from threading import Lock

from ...core.system.processes import how_it_ended
from ...core.system.servers import STOP, IdleServers, Server, ServerDied
from ...engine.factory.devices import WORKER_VARIABLE
from ...engine.storage.spec import stored_config
from .folder import MANIFEST
from .job import Job
from .messages import JobOutcome, Report, decode


class Workers(IdleServers):
    """A pool of processes, each of which does one job at a time."""

    def __init__(self) -> None:
        super().__init__()
        self._numbered: dict[int, Server] = {}
        self._numbering = Lock()

    def _start(self, threads: int | str) -> Server:
        """Start a process under the lowest number that no living one has, by which it takes its GPU."""
        with self._numbering:
            living = {number for number, server in self._numbered.items() if server.is_alive()}
            number = next(number for number in count() if number not in living)
            # Nothing can limit Apple's BLAS once it is loaded. A run limits the other libraries itself.
            variables = {WORKER_VARIABLE: str(number), "VECLIB_MAXIMUM_THREADS": str(threads)}
            self._numbered[number] = Server(f"{__package__}.worker_main", variables)
            return self._numbered[number]

    def run(self, job: Job, report: Report, should_stop: Callable[[], bool]) -> JobOutcome:
        if should_stop():
            return JobOutcome("stopped", job.read_record())
        threads = stored_config(job.setup, MANIFEST).train.threads
        try:
            server = self.take() or self._start(threads)
        except OSError as error:
            return JobOutcome("failed", job.read_record(), f"cannot start a process: {error.strerror}.")
        with ExitStack() as retiring:
            retiring.callback(server.close)  # A failure may have left the process, or its GPU, unusable.
            outcome, was_stopped = _follow(server, job, report, should_stop)
            if outcome.status == "finished" and not was_stopped:
                retiring.pop_all()
                self.put(server)
        if outcome.error:
            job.record_failure(outcome.error)
        return outcome


def _follow(
    server: Server, job: Job, report: Report, should_stop: Callable[[], bool]
) -> tuple[JobOutcome, bool]:
    """Have a server do a job. Returns its outcome, and whether it was asked to stop."""
    server.send(vars(job))
    was_stopped = False
    while True:
        if not was_stopped and should_stop():
            was_stopped = True
            server.send(STOP)
            if sys.platform != "win32":  # The signal starts the deadline for a step that hangs.
                server.process.terminate()
        try:
            answer = server.receive()
        except ServerDied:
            return _death(job, server.process.returncode, was_stopped), was_stopped
        if answer is not None:
            if isinstance(message := decode(answer), JobOutcome):
                return message, was_stopped
            report(job.name, message)


def _death(job: Job, code: int, was_stopped: bool) -> JobOutcome:
    # Those two signals end it only while it is starting, and has no handlers yet.
    if was_stopped or code in (-signal.SIGINT, -signal.SIGTERM):
        return JobOutcome("stopped", job.read_record())
    cause = f"its process {how_it_ended(code)}{' in the middle of the run' * (code >= 0)}."
    return JobOutcome("failed", job.read_record(), cause)
