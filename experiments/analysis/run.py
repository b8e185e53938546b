"""What a comparison knows of one run, whichever tool made it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...core.config.schema import Config
from ...core.types import State
from ...engine.kind import Task
from ...engine.storage.status import FAILURES
from ..scores.saved import SavedScore
from ..sweeps.tasks import NamedTask
from .settings import Settings


@dataclass(frozen=True, eq=False)
class ScoredRun:
    path: Path
    seed: int
    task: Task
    status: str
    steps: int
    planned_steps: int
    curve: np.ndarray
    """[3, points]: the step, the seconds and the value of each point of the compared metric."""
    unchosen: dict[str, float] = field(default_factory=dict)
    """The metric of the `best` and the `last` policy on episodes that chose nothing, where it is known."""
    is_selected: bool = False
    """Whether the run's score is the one that a stopping rule waited for."""
    settings: Settings = field(default_factory=dict)
    scoring: Settings = field(default_factory=dict)
    """The settings that decide what the run's evaluations measure."""
    trial_steps: int = 1
    """The steps of one trial of a search, and otherwise 1."""
    stopping_rule: str | None = None
    """What ended the run before `planned_steps`, if it finished early."""
    outside_group: str | None = None
    """The name of the group of a run that another tool made."""
    inexact_resumes: list[State] = field(default_factory=list)
    """The `step` and the `cause` of each resume from which the run may differ from an unbroken one."""
    config: Config | None = None
    """The config as the run's scores saw it, with `eval.env` laid over `env`."""
    trained: Config | None = None
    """The config as the run has it, whose `env` is the task of training."""
    environment: str = ""
    """The name of the environment in which it was scored."""
    kwargs: Settings = field(default_factory=dict)
    """The `env.kwargs` with which it was scored."""
    entry: NamedTask | None = None
    """Its task's entry in a sweep's `--tasks`."""
    is_validation: bool = False
    """Whether its scores are from the `eval.env` that chose its best policy."""
    is_training: bool = False
    """Whether its score is from the task on which it trained, though it held another out."""
    is_luckiest: bool = False
    """Whether its score is the best of a search's noisy trials."""
    is_cut: bool = False
    """Whether its score counts episodes that evaluation ended before the task did."""
    is_unreported: bool = False
    """Whether episodes that its score should count did not report the metric."""
    kept: SavedScore | None = None
    """The result of `rl eval --save` that is its score, and its curve's only point."""
    logged: "ScoredRun | None" = None
    """Where kept results are compared: the run as its log has it."""

    @property
    def family(self) -> str:
        """The name of its task, before anything that tells it from tasks with other `env.kwargs`."""
        return self.entry.name if self.entry else self.environment or self.task.name

    @property
    def has_failed(self) -> bool:
        return self.status in FAILURES

    @property
    def is_unfinished(self) -> bool:
        """Whether the run has yet to finish or to fail."""
        return self.status != "finished" and not self.has_failed

    @property
    def values(self) -> np.ndarray:
        """Every value of the metric that is known of the run."""
        return np.append(self.curve[2], list(self.unchosen.values()))

    @property
    def has_curve(self) -> bool:
        return self.curve.size > 0
