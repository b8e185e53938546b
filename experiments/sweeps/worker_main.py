"""The inside of a sweep's worker, which does one job after another and reports on each."""

import logging
from collections.abc import Callable
from threading import Event
from time import monotonic

from ...core.errors import Interrupted, RlrunError
from ...core.system.serving import Parent, divert_log, outlast_signals
from ...core.system.stopping import stop_with_deadline
from ...core.usercode.errors import ran_user_code, users_traceback
from ...training import Progress
from .job import Job, carry_out
from .messages import JobOutcome, JobProgress, Notice, encode

_REPORT_SECONDS = 0.5


def serve(parent: Parent) -> None:
    reported_at = 0.0

    def on_progress(progress: Progress) -> None:
        nonlocal reported_at
        if monotonic() - reported_at > _REPORT_SECONDS:
            reported_at = monotonic()
            parent.send(encode(JobProgress(progress.steps / progress.total_steps)))

    divert_log(logging.WARNING, lambda record: parent.send(encode(Notice(record.getMessage()))))
    with stop_with_deadline() as stop:
        outlast_signals(stop)  # The run then saves a checkpoint.
        for order in parent.orders(stop):
            parent.send(encode(_outcome(Job(**order), on_progress, stop)))


def _outcome(job: Job, on_progress: Callable[[Progress], None], stop: Event) -> JobOutcome:
    try:
        carry_out(job, on_progress, stop)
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
