"""Where a run stands, as it is saved and as it is reported."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.types import Metrics, State


class Progress(NamedTuple):
    steps: int
    total_steps: int
    recent_return: float | None
    """The mean of the last 20 training episodes."""
    eval_return: float | None

    def counted(self) -> tuple[str, int, int]:
        """Return the unit in which a user counts this run, how many are done, and how many there are."""
        return "step", self.steps, self.total_steps

    def scores(self) -> dict[str, float | None]:
        """Return the scores to show, by their label."""
        return {"return": self.recent_return, "eval": self.eval_return}


@dataclass(slots=True)
class LoopState:
    """The counters of a run. A field such as `logged_at` is the step at which a task was last done."""

    steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    eval_seconds: float = 0.0
    checkpoint_seconds: float = 0.0
    evaluated_at: int = 0
    logged_at: int = 0
    logged_seconds: float = 0.0
    saved_at: int = -1
    retested_at: int = 0
    eval_return: float | None = None
    best_merit: float | None = None
    best_return: float | None = None
    """The best policy's return on episodes that chose nothing. It is known only at the run's end."""
    best_step: int | None = None
    cut_episodes: int = 0
    """How many episodes the latest evaluation cut off."""
    retests: dict[str, Metrics] = field(default_factory=dict)
    """At the run's end: the measures of the `best` and the `last` policy on episodes that chose nothing."""
    reached_goal: bool = False
    """Whether the run ends early, because an evaluation reached `train.stop_at` or a callback asked."""

    @property
    def train_seconds(self) -> float:
        return self.seconds - self.eval_seconds

    def recorded(self) -> State:
        """Return the part that a run's record shows."""
        retests = self.retests if self.retested_at == self.steps else {}
        return {
            "steps": self.steps,
            "updates": self.updates,
            "train_seconds": self.train_seconds,
            "eval_return": self.eval_return,
            "best_return": self.best_return,
            "best_step": self.best_step,
            "cut_episodes": self.cut_episodes,
            "final_return": retests.get("last", {}).get("eval/return"),
            "retests": retests,
        }

    def is_at_end(self, total_steps: int) -> bool:
        return self.steps >= total_steps or self.reached_goal

    def is_finished(self, total_steps: int) -> bool:
        """Whether the run is at its end, with no evaluation, log or retest still owed."""
        done_at = {self.evaluated_at, self.logged_at, self.retested_at}
        return self.is_at_end(total_steps) and done_at == {self.steps}


def counters_of(state: State | None) -> LoopState:
    """Return the counters in a run's stored state, or without one, those of a run that has not begun."""
    return LoopState(**state["loop"]["tally"]) if state else LoopState()
