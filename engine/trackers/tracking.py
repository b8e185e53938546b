"""A run's trackers as its own process sees them. Whatever they do, the run goes on."""

import logging
import math
from collections.abc import Generator
from contextlib import contextmanager
from os.path import isfile, realpath
from pathlib import Path
from shlex import quote
from threading import Event, Thread
from time import monotonic

from ...core.config.schema import Config
from ...core.config.trackers import TrackerConfig
from ...core.errors import Interrupted
from ...core.system.processes import thread_limits
from ...core.system.workers import Worker, WorkerDied, close_workers
from ...core.wording import clipped
from ..storage.folder import RunFolder
from ..storage.metrics import METRICS_FILE
from ..storage.recorder import FolderRecorder
from ..storage.shared_config import shared_tree
from .base import Status, TrackedRun
from .redaction import redacted

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60.0
"""How long a run that has ended waits for a tracker that shows no progress."""
STOP_SECONDS = 10.0
"""How long a run that was told to stop waits for its trackers."""
RETRY_SECONDS = 30.0
"""The pause after a tracker's first failure. Each further pause is twice as long."""
_ENVIRONMENT = thread_limits(1) | {
    "DO_NOT_TRACK": "1",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


@contextmanager
def tracking(folder: RunFolder, config: Config, recorder: FolderRecorder, stop: Event) -> Generator[None]:
    """Send the log of a recorder that was just opened to the config's trackers, at each checkpoint."""
    trackers = [_Tracker(_tracked(folder, config, each), folder.shown) for each in config.train.trackers]
    recorder.on_checkpoint = lambda: [tracker.note_checkpoint() for tracker in trackers]
    status: Status = "failed"
    try:
        yield
        status = "finished"
    except (Interrupted, KeyboardInterrupt):
        status = "interrupted"
        raise
    finally:
        _finish(trackers, status, stop)


def _finish(trackers: list["_Tracker"], status: Status, stop: Event) -> None:
    for tracker in trackers:
        tracker.end(status)
    try:
        for tracker in trackers:
            while tracker.is_alive() and status != "interrupted" and not stop.is_set():
                tracker.join(0.1)
        deadline = monotonic() + STOP_SECONDS
        for tracker in trackers:
            tracker.join(max(deadline - monotonic(), 0))
    finally:
        for tracker in trackers:
            tracker.give_up()


class _TrackerFailed(Exception):
    pass


class _Tracker(Thread):
    """Talks to one tracker's process, so that training never waits for it, and starts another if it fails."""

    def __init__(self, run: TrackedRun, shown: Path) -> None:
        super().__init__(name=f"rlrun-{run.kind}", daemon=True)
        self._run, self._shown = run, shown
        self._status: Status | None = None
        self._has_news, self._has_ended, self._is_given_up = Event(), Event(), Event()
        self._heard_at = math.inf
        """When the process last showed progress, counted from the run's end."""
        self._size = 0
        """The bytes of the log that the newest checkpoint holds."""
        self.note_checkpoint()
        self.start()

    def note_checkpoint(self) -> None:
        if isfile(path := self._run.folder / METRICS_FILE):  # noqa: PTH113 (never raises)
            self._size = path.stat().st_size
        self._has_news.set()

    def end(self, status: Status) -> None:
        self._status, self._heard_at = status, monotonic()
        self._has_ended.set()
        self._has_news.set()

    def give_up(self) -> None:
        self._is_given_up.set()
        self.join()

    def run(self) -> None:
        pause = RETRY_SECONDS
        while True:
            try:
                return self._send_all()
            except (_TrackerFailed, WorkerDied, OSError) as error:
                cause = f"its process {error}" if isinstance(error, WorkerDied) else str(error)
                cause = "it did not answer in time" if self._is_overdue() else cause
            problem = f"{self._run.kind} failed: {clipped(' '.join(cause.split()), 500).rstrip('.')}."
            if self._has_ended.is_set():
                command = f"rl resume {quote(str(self._shown))}"
                log.warning("%s The run is not affected. `%s` sends what it lacks.", problem, command)
                return
            if pause == RETRY_SECONDS:
                log.warning("%s Training goes on, and it is tried again later.", problem)
            self._has_ended.wait(pause)
            pause *= 2

    def _is_overdue(self) -> bool:
        return self._is_given_up.is_set() or monotonic() > self._heard_at + PATIENCE_SECONDS

    def _send_all(self) -> None:
        worker = Worker(f"{__package__}.main", _ENVIRONMENT)
        try:
            worker.send(self._run.model_dump(mode="json"))
            while True:
                self._has_news.clear()
                status = self._status  # It is read first, since no checkpoint follows it.
                worker.send([self._size, status])
                self._await_done(worker)
                if status:
                    return
                self._has_news.wait()
        finally:
            close_workers([worker], seconds=0 if self._is_overdue() else 2)

    def _await_done(self, worker: Worker) -> None:
        while "done" not in (answer := worker.receive(should_stop=self._is_overdue)[0]):
            if self._has_ended.is_set():
                self._heard_at = monotonic()
            if "failed" in answer:
                raise _TrackerFailed(answer["failed"])
            if answer.get("place"):
                log.info("Tracking with %s, in %s", self._run.kind, answer["place"])


def _tracked(folder: RunFolder, config: Config, tracker: TrackerConfig) -> TrackedRun:
    path = Path(realpath(folder.path))
    above = path.parents if path.name.startswith("seed=") else ()
    return TrackedRun(
        kind=tracker.kind,
        options=tracker.kwargs.model_dump(),
        folder=path,
        config=redacted(shared_tree(config)),
        sweep=next((each for each in above if isfile(each / "sweep.json")), None),  # noqa: PTH113
    )
