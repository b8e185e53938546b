"""Progress on stderr: a bar on a terminal, and plain lines anywhere else."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from ...engine.status import Status
from .output import notify

_LINE_SECONDS = 10.0
_BAR_SECONDS = 0.05

Describe = Callable[[Any], Status]
"""Turns the progress that the library reports into the status that is shown."""


@contextmanager
def progress_display(describe: Describe) -> Generator[Callable[[Any], None]]:
    """Yield a function that shows the progress of a run or a sweep, as `describe` words it."""
    with (_bar if sys.stderr.isatty() else _lines)() as show:
        yield lambda progress: show(describe(progress))


@contextmanager
def _lines() -> Generator[Callable[[Status], None]]:
    """Print a line for each tenth of the work, and at least one every few seconds."""
    printed_at, printed_tenth = monotonic(), 0

    def show(status: Status) -> None:
        nonlocal printed_at, printed_tenth
        if status.tenth > printed_tenth or monotonic() - printed_at > _LINE_SECONDS:
            printed_at, printed_tenth = monotonic(), status.tenth
            notify(f"{status.unit} {status.text}")

    yield show


@contextmanager
def _bar() -> Generator[Callable[[Status], None]]:
    from rich import progress as rich
    from rich.console import Console

    columns = (rich.BarColumn(bar_width=None), rich.TextColumn("{task.description}"))
    console = Console(stderr=True, soft_wrap=False)
    bar = rich.Progress(*columns, console=console, auto_refresh=False, expand=True)
    task, drawn_at = bar.add_task(""), 0.0

    def show(status: Status) -> None:
        nonlocal drawn_at
        bar.update(task, description=status.text, completed=status.steps, total=status.total_steps)
        if monotonic() - drawn_at > _BAR_SECONDS:
            drawn_at = monotonic()
            with suppress(OSError):  # A terminal that has hung up must not cost the checkpoint.
                bar.refresh() if bar.live.is_started else bar.start()

    try:
        yield show
    finally:
        if bar.live.is_started:
            with suppress(OSError):
                bar.stop()
