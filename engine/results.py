"""What a finished run returns."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from ..core.config.train import RETURN
from ..core.types import Metrics
from .evaluation.diagnosis import Diagnosis
from .evaluation.episodes import describe_cuts


@dataclass(frozen=True)
class TrainResult:
    run_dir: Path
    backend: str
    steps: int
    updates: int
    train_seconds: float
    """The time in the loop, without start-up or evaluation."""
    eval_return: float | None
    """The mean return of the last evaluation."""
    best_return: float | None
    """The best policy's return on episodes that did not choose it. A run of format 3 or less has none."""
    best_step: int | None
    final_return: float | None = field(default=None, kw_only=True)
    """The last policy's return: `eval_return`, or that of new episodes if a rule stopped the run early."""
    retests: dict[str, Metrics] = field(default_factory=dict, kw_only=True)
    """All the measures of the episodes behind `best_return` and `final_return`, under `best` and `last`."""
    cut_episodes: int = field(default=0, kw_only=True)
    """How many episodes of the last evaluation were cut off before the task ended them."""
    diagnosis: Diagnosis | None = field(default=None, kw_only=True)
    """The likely cause, if the last policy is no better than random."""
    metric: str = field(default=RETURN, kw_only=True)
    """The measure that chose the best policy, as `retests` has it after `eval/`."""

    def describe(self) -> list[str]:
        """Return the result as lines for people, with the commands to try next."""
        run = shlex.quote(str(self.run_dir))
        last = self.eval_return if self.final_return is None else self.final_return
        best = f". The best policy is of step {self.best_step:,}"
        if self.best_return is not None:
            best = f", {self.best_return:.6g} for the best policy (step {self.best_step:,}) on new episodes"
        return [
            f"Trained {self.steps:,} steps and {self.updates:,} updates in {self.train_seconds:.1f} s.",
            f"Evaluation return: {last:.6g} at the end{best}.",
            *self._describe_metric(),
            *([describe_cuts(self.cut_episodes)] if self.cut_episodes else []),
            f"Score it on more episodes: rl eval {run}",
            f"See its curves:            tensorboard --logdir {run}",
        ]

    def _describe_metric(self) -> list[str]:
        last, best = (self.retests.get(name, {}).get(f"eval/{self.metric}") for name in ("last", "best"))
        if self.metric == RETURN or last is None or best is None:
            return []
        return [f"Evaluation {self.metric}: {last:.6g} at the end, {best:.6g} for the best policy."]
