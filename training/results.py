"""What a finished run returns."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from .diagnosis import Diagnosis


@dataclass(frozen=True)
class TrainResult:
    run_dir: Path
    backend: str
    steps: int
    updates: int
    train_seconds: float
    """The time in the loop, without start-up or evaluation."""
    eval_return: float | None
    """The last policy's mean return."""
    best_return: float | None
    """The best policy's return in the evaluation that chose it. `evaluate` gives an unbiased score."""
    best_step: int | None
    diagnosis: Diagnosis | None = field(default=None, kw_only=True)
    """The likely cause, if the last policy is no better than random."""

    def describe(self) -> list[str]:
        """Return the result as lines for people, with the commands to try next."""
        run = shlex.quote(str(self.run_dir))
        return [
            f"Trained {self.steps:,} steps and {self.updates:,} updates in {self.train_seconds:.1f} s.",
            f"Evaluation return: {self.eval_return:.6g} at the end, {self.best_return:.6g} for the best "
            f"policy (step {self.best_step:,}).",
            f"Score it on new episodes:  rl eval {run}",
            f"See its curves:            tensorboard --logdir {run}",
        ]
