"""Training progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import sys
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from ..training import Progress, SearchProgress
from .output import notify

_LINE_SECONDS = 10.0


class _Status:
    """Returns, speed and time left. The speed is a recent one, since the warm-up is much faster."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque(maxlen=100)

    def __call__(self, progress: Progress) -> str:
        self._marks.append((monotonic(), progress.steps))
        (then, before), (now, steps) = self._marks[0], self._marks[-1]
        returns = {"return": progress.recent_return, "eval": progress.eval_return}
        count, unit = f"{steps:,}/{progress.total_steps:,}", "steps"
        if isinstance(progress, SearchProgress):
            returns, unit = {"best": progress.eval_return}, None
            count = f"{progress.trials:,}/{progress.total_trials:,}"
        parts = [f"{name} {value:.4g}" for name, value in returns.items() if value is not None]
        if steps > before and now > then:
            speed = (steps - before) / (now - then)
            left = timedelta(seconds=min(round(max(progress.total_steps - steps, 0) / speed), 10**9))
            parts += [f"{speed:,.0f} {unit}/s", f"{left} left"] if unit else [f"{left} left"]
        return "  ".join([count, *parts])


@contextmanager
def progress_display() -> Generator[Callable[[Progress], None]]:
    with (_bar if sys.stderr.isatty() else _lines)(_Status()) as show:
        yield show


@contextmanager
def _lines(status: _Status) -> Generator[Callable[[Progress], None]]:
    """A line for each tenth of the run, and at least one every few seconds."""
    printed_at, printed_tenth = monotonic(), 0

    def show(progress: Progress) -> None:
        nonlocal printed_at, printed_tenth
        text, tenth = status(progress), 10 * progress.steps // progress.total_steps
        if tenth > printed_tenth or monotonic() - printed_at > _LINE_SECONDS:
            printed_at, printed_tenth = monotonic(), tenth
            notify(f"{'trial' if isinstance(progress, SearchProgress) else 'step'} {text}")

    yield show


@contextmanager
def _bar(status: _Status) -> Generator[Callable[[Progress], None]]:
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(bar_width=None), rich.TextColumn("{task.description}"))
    bar = rich.Progress(
        *columns, console=Console(stderr=True, soft_wrap=False), auto_refresh=False, expand=True
    )
    task = bar.add_task("")

    def show(progress: Progress) -> None:
        bar.update(task, description=status(progress), completed=progress.steps, total=progress.total_steps)
        bar.refresh() if bar.live.is_started else bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
