"""A user's callbacks, and what they see of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..agents.parts import Parts, method_of, tagged
from ..core.config.schema import Config
from ..core.types import Metrics
from .loop_state import LoopState


@dataclass
class Run:
    """The first argument of each of a callback's methods."""

    config: Config
    folder: Path
    network: Any
    """The online network. With the torch learner, it is a `torch.nn.Module`."""
    save_policy: Callable[[str | Path], None]
    """Writes the present policy as a policy file."""
    step: int = 0
    updates: int = 0
    is_stopping: bool = False

    def stop(self) -> None:
        """End the run at this step, after a last evaluation and checkpoint."""
        self.is_stopping = True


class Callbacks(Parts):
    def __init__(self, callbacks: dict[str, Any], run: Run | None = None) -> None:
        super().__init__(callbacks)
        self._run = run
        self._trackers = [method for each in callbacks.values() if (method := method_of(each, "on_metrics"))]

    def track(self, step: int, counters: LoopState, metrics: Metrics) -> None:
        """Hand one logged point to each callback that has `on_metrics`."""
        if self._trackers and (run := self._run):
            run.step, run.updates = step, counters.updates
            for tracker in self._trackers:
                tracker(run, dict(metrics))
            counters.reached_goal |= run.is_stopping

    def call(self, method_name: str, counters: LoopState, metrics: Metrics | None = None) -> Metrics:
        """Call one method of each callback that has it, and return the metrics that they give."""
        if (run := self._run) is None:
            return {}
        run.step, run.updates, found = counters.steps, counters.updates, {}
        self.set_step(counters.steps)
        for name, callback in self._parts.items():
            if method := method_of(callback, method_name):
                given = method(run) if metrics is None else method(run, found | metrics)
                source = f"{type(callback).__name__}.{method_name}()"
                found |= {} if given is None else tagged(given, name, source)
        counters.reached_goal |= run.is_stopping
        return found
