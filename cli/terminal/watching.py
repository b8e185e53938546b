"""Joins the progress display and the signal handlers, for the commands that train."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from .output import Output


@contextmanager
def watching(output: Output, is_sweep: bool = False) -> Generator[dict[str, Any]]:
    """Yield the keyword arguments through which training shows its progress and hears of Ctrl-C."""
    from ...engine.status import RunStatus
    from .progress import progress_display
    from .signals import stop_on_signal
    from .status import SweepStatus

    def report_leaving(message: str) -> None:
        output.result({"error": message, "exit_code": 130})

    describe = SweepStatus() if is_sweep else RunStatus()
    with progress_display(describe) as on_progress, stop_on_signal(report_leaving) as stop:
        yield {"on_progress": on_progress, "stop": stop}
