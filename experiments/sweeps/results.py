"""Where a sweep stands while it runs, and what came of it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ...core.errors import Interrupted
from ...engine.storage.status import score_of
from .grid import Values
from .messages import JobOutcome, JobProgress, Message, Notice

log = logging.getLogger(__name__)


class SweepProgress(NamedTuple):
    steps: int
    total_steps: int
    """The steps of all runs. One that has ended counts for the steps that it took."""
    finished: int
    running: int
    failed: int
    runs: int


@dataclass(frozen=True)
class SweepRun:
    name: str
    """The run's path within the sweep."""
    run_dir: Path
    values: Values
    seed: int
    status: str
    """`finished` or `failed`."""
    backend: str | None
    steps: int
    updates: int
    train_seconds: float
    eval_return: float | None
    error: str | None
    traceback: str | None
    in_user_code: bool
    """Whether the error passed through a user's file."""


@dataclass(frozen=True)
class SweepResult:
    run_dir: Path
    """The sweep's folder."""
    backend: str | None
    """The runs' learner, or `mixed` if they differ."""
    steps: int
    """The sum over the runs, as are `updates` and `train_seconds`."""
    updates: int
    train_seconds: float
    runs: list[SweepRun]
    failed: list[str]
    """The names of the runs that failed."""


class SweepInterrupted(Interrupted):
    def __init__(self, run_dir: Path, progress: SweepProgress) -> None:
        super().__init__(run_dir, progress.steps)
        self.args, self.progress = (run_dir, progress), progress

    def __str__(self) -> str:
        return f"stopped with {self.progress.finished:,} of {self.progress.runs:,} runs finished"


class Entry(NamedTuple):
    """What is known of a run before it starts."""

    values: Values
    seed: int
    steps: int
    total_steps: int


class Scoreboard:
    """Collects the jobs' messages into the progress and the result of a sweep."""

    def __init__(
        self, folder: Path, entries: dict[str, Entry], on_progress: Callable[[SweepProgress], None] | None
    ) -> None:
        self._folder, self._entries, self._on_progress = folder, entries, on_progress
        self._steps = {name: entry.steps for name, entry in entries.items()}
        self._outcomes: dict[str, JobOutcome] = {}
        self._running: set[str] = set()
        self._said: set[str] = set()
        steps, total_steps = sum(self._steps.values()), sum(entry.total_steps for entry in entries.values())
        self.progress = SweepProgress(steps, total_steps, finished=0, running=0, failed=0, runs=len(entries))

    def report(self, name: str, message: Message) -> None:
        self.note(name, message)
        if self._on_progress:
            self._on_progress(self.progress)

    def note(self, name: str, message: Message) -> None:
        if isinstance(message, Notice):
            if message.text not in self._said:  # Every seed would repeat it.
                self._said.add(message.text)
                log.warning("%s: %s", name, message.text)
        elif name in self._outcomes:
            pass  # On a cluster, an outcome may overtake a report of progress.
        elif isinstance(message, JobProgress):
            self._running.add(name)
            self._move(name, round(message.share * self._entries[name].total_steps))
        else:
            self._running.discard(name)
            self._move(name, message.record.get("steps", 0))
            if message.status != "stopped":
                self._end(name, message)

    def _move(self, name: str, steps: int) -> None:
        total = self.progress.steps + steps - self._steps[name]
        self._steps[name] = steps
        self.progress = self.progress._replace(steps=total, running=len(self._running))

    def _end(self, name: str, outcome: JobOutcome) -> None:
        self._outcomes[name], before = outcome, self.progress
        self.progress = before._replace(
            total_steps=before.total_steps + self._steps[name] - self._entries[name].total_steps,
            finished=before.finished + (outcome.status == "finished"),
            failed=before.failed + (outcome.status == "failed"),
        )
        if outcome.error:
            log.warning("%s failed: %s", name, outcome.error.partition("\n")[0])

    @property
    def is_complete(self) -> bool:
        return len(self._outcomes) == len(self._entries)

    def result(self) -> SweepResult:
        runs = [self._run(name) for name in self._entries]
        backends = {run.backend for run in runs} - {None}
        return SweepResult(
            self._folder,
            "mixed" if len(backends) > 1 else next(iter(backends), None),
            sum(run.steps for run in runs),
            sum(run.updates for run in runs),
            sum(run.train_seconds for run in runs),
            runs,
            [run.name for run in runs if run.status == "failed"],
        )

    def _run(self, name: str) -> SweepRun:
        entry, outcome = self._entries[name], self._outcomes[name]
        record = outcome.record
        return SweepRun(
            name,
            self._folder / name,
            entry.values,
            entry.seed,
            outcome.status,
            record.get("backend"),
            record.get("steps", 0),
            record.get("updates", 0),
            record.get("train_seconds", 0.0),
            score_of(record),
            outcome.error,
            outcome.traceback,
            outcome.in_user_code,
        )
