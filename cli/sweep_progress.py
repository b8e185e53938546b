"""A sweep's progress on stderr: one bar on a terminal, and plain lines anywhere else."""

import sys
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Any

from ..experiments import SweepProgress
from .output import Output, notify
from .signals import stop_on_signal

_LINE_SECONDS = 10.0
_BAR_SECONDS = 0.1
_SPEED_SECONDS = 60.0
"""Long enough for the speed to take in the pauses between runs."""

Show = Callable[[SweepProgress], None]


@contextmanager
def watching_sweep(output: Output) -> Generator[dict[str, Any]]:
    """The arguments through which a sweep shows its progress and hears of Ctrl-C."""

    def report_leaving(message: str) -> None:
        output.result({"error": message, "exit_code": 130})

    display = _bar if sys.stderr.isatty() else _lines
    with display(_Status()) as on_progress, stop_on_signal(report_leaving) as stop:
        yield {"on_progress": on_progress, "stop": stop}


class _Status:
    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque()

    def __call__(self, progress: SweepProgress) -> str:
        now, steps = monotonic(), progress.steps
        self._marks.append((now, steps))
        while len(self._marks) > 2 and now - self._marks[0][0] > _SPEED_SECONDS:
            self._marks.popleft()
        counts = {"running": progress.running, "failed": progress.failed}
        parts = [f"{count:,} {name}" for name, count in counts.items() if count]
        parts.append(f"{steps:,}/{progress.total_steps:,} steps")
        then, before = self._marks[0]
        if before < steps < progress.total_steps and now - then > 1:
            left = (progress.total_steps - steps) * (now - then) / (steps - before)
            parts.append(f"{timedelta(seconds=min(round(left), 10**9))} left")
        return "  ".join([f"{progress.finished:,}/{progress.runs:,} finished", *parts])


@contextmanager
def _lines(status: _Status) -> Generator[Show]:
    """A line for each tenth of the runs, and at least one every few seconds."""
    printed_at, printed_tenth = monotonic(), 0

    def show(progress: SweepProgress) -> None:
        nonlocal printed_at, printed_tenth
        text, tenth = status(progress), 10 * (progress.finished + progress.failed) // progress.runs
        if tenth > printed_tenth or monotonic() - printed_at > _LINE_SECONDS:
            printed_at, printed_tenth = monotonic(), tenth
            notify(f"runs {text}")

    yield show


@contextmanager
def _bar(status: _Status) -> Generator[Show]:
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(bar_width=None), rich.TextColumn("{task.description}"))
    console = Console(stderr=True, soft_wrap=False)
    bar = rich.Progress(*columns, console=console, refresh_per_second=1 / _BAR_SECONDS, expand=True)
    task = bar.add_task("")

    def show(progress: SweepProgress) -> None:
        bar.update(task, description=status(progress), completed=progress.steps, total=progress.total_steps)
        if not bar.live.is_started:
            bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
