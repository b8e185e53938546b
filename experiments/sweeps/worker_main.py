"""The inside of a worker process. It reads jobs from stdin and answers on stdout, as lines of JSON."""

import json
import logging
import os
import signal
from queue import SimpleQueue
from threading import Event, Lock, Thread
from time import monotonic
from typing import BinaryIO

from ...core.errors import Interrupted, RlrunError
from ...core.system.processes import end_own_group
from ...core.system.servers import QUIT, STOP
from ...core.system.stopping import stop_signals, stop_with_deadline
from ...core.usercode import global_random
from ...core.usercode.code import ran_user_code, users_traceback
from ...training import Progress
from .job import Job, carry_out
from .messages import JobOutcome, JobProgress, Message, Notice, encode

_REPORT_SECONDS = 0.5


class _Replies(logging.Handler):
    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(logging.WARNING)
        self._stream, self._sending, self._reported_at = stream, Lock(), 0.0

    def send(self, message: Message) -> None:
        with self._sending:
            try:
                self._stream.write(json.dumps(encode(message)).encode() + b"\n")
                self._stream.flush()
            except BrokenPipeError:
                end_own_group()

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != ran_user_code.__module__:  # The sweep says once that it runs stored code.
            self.send(Notice(record.getMessage()))

    def on_progress(self, progress: Progress) -> None:
        if monotonic() - self._reported_at > _REPORT_SECONDS:
            self._reported_at = monotonic()
            self.send(JobProgress(progress.steps / progress.total_steps))


def serve(orders: int, answers: int) -> None:
    """Do jobs until told to quit. The arguments are file descriptors."""
    replies, jobs = _Replies(os.fdopen(answers, "wb")), SimpleQueue[Job | None]()
    logger = logging.getLogger("rlrun")
    logger.addHandler(replies)
    logger.propagate = False
    global_random.claim()
    with stop_with_deadline() as stop:
        _stop_on_signals(stop)
        Thread(target=_listen, args=(orders, jobs, stop), daemon=True).start()
        while job := jobs.get():
            replies.send(_outcome(job, replies, stop))


def _listen(orders: int, jobs: SimpleQueue[Job | None], stop: Event) -> None:
    for order in map(json.loads, os.fdopen(orders, "rb")):
        if order == STOP:
            stop.set()
        else:
            jobs.put(None if order == QUIT else Job(**order))
    end_own_group()  # The parent has died.


def _stop_on_signals(stop: Event) -> None:
    """Save a checkpoint on a signal, since a batch system signals every process of a job."""
    owner = os.getpid()

    def ask_to_stop(number: int, frame: object) -> None:
        if os.getpid() != owner:  # A simulator's forked worker inherits this handler, and must still end.
            os._exit(128 + number)
        stop.set()

    for number in stop_signals():
        signal.signal(number, ask_to_stop)


def _outcome(job: Job, replies: _Replies, stop: Event) -> JobOutcome:
    try:
        carry_out(job, replies.on_progress, stop)
    except Interrupted:
        return JobOutcome("stopped", job.read_record())
    except BaseException as error:  # An environment may call `sys.exit`.
        expected = isinstance(error, RlrunError)
        cause = str(error) if expected else f"{type(error).__name__}: {error}"
        return JobOutcome(
            "failed",
            job.read_record(),
            "\n".join([cause, *getattr(error, "__notes__", [])]),
            users_traceback(error),
            not expected and ran_user_code(error),
        )
    return JobOutcome("finished", job.read_record())
