"""A run's progress in Jupyter, as a bar that is redrawn in the cell's output."""

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from html import escape
from time import monotonic
from typing import Any

from ..engine.loop_state import Progress
from ..engine.status import RunStatus

_REDRAW_SECONDS = 0.5

OnProgress = Callable[[Progress], None]


@contextmanager
def showing_progress(on_progress: OnProgress | None) -> Generator[OnProgress | None]:
    """Yield `on_progress`, or without one in a Jupyter kernel, the function that draws the bar."""
    kernels = sys.modules.get("ipykernel.kernelapp")
    if on_progress or not (kernels and kernels.IPKernelApp.initialized()):
        yield on_progress
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.draw()


class _Bar:
    """A bar in plain HTML, which needs no widgets and stays in a saved notebook."""

    def __init__(self) -> None:
        self._describe, self._drawn_at = RunStatus(), 0.0
        self._latest: Progress | None = None
        self._output: Any = None

    def __call__(self, progress: Progress) -> None:
        self._latest = progress
        if self._output is None or monotonic() - self._drawn_at > _REDRAW_SECONDS:
            self.draw()

    def draw(self) -> None:
        if self._latest is None:
            return
        status, self._drawn_at = self._describe(self._latest), monotonic()
        text = f"{status.unit} {status.text}"
        bar = f'<progress value="{status.steps}" max="{status.total_steps}"></progress>'
        forms = {"text/plain": text, "text/html": f"{bar} <code>{escape(text)}</code>"}
        if self._output is None:
            self._output = sys.modules["IPython.display"].display(forms, raw=True, display_id=True)
        else:
            self._output.update(forms, raw=True)
