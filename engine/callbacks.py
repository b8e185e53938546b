"""Calls a run's callbacks, and keeps what they see of the run up to date."""

from typing import Any, Protocol

from ..agents.parts import Parts, method_of, tagged
from ..core.types import Metrics
from .loop_state import LoopState


class RunView(Protocol):
    """The changing part of `rlrun.training.callbacks.Run`."""

    step: int
    updates: int
    is_stopping: bool


class Callbacks(Parts):
    def __init__(self, callbacks: dict[str, Any], run: RunView) -> None:
        super().__init__(callbacks)
        self._run = run
        self._listeners = [method for each in callbacks.values() if (method := method_of(each, "on_metrics"))]

    def on_metrics(self, step: int, counters: LoopState, metrics: Metrics) -> None:
        """Hand one logged point to each callback that has `on_metrics`."""
        if self._listeners:
            run = self._run
            run.step, run.updates = step, counters.updates
            for listener in self._listeners:
                listener(run, dict(metrics))
            counters.reached_goal |= run.is_stopping

    def call(self, method_name: str, counters: LoopState, metrics: Metrics | None = None) -> Metrics:
        """Call one method of each callback that has it, and return the metrics that they give."""
        run, found = self._run, {}
        run.step, run.updates = counters.steps, counters.updates
        self.set_step(counters.steps)
        for name, callback in self._parts.items():
            if method := method_of(callback, method_name):
                given = method(run) if metrics is None else method(run, found | metrics)
                source = f"{type(callback).__name__}.{method_name}()"
                found |= {} if given is None else tagged(given, name, source)
        counters.reached_goal |= run.is_stopping
        return found
