"""A search's trial: its parameters and what came of them."""

from collections.abc import Sequence
from typing import NamedTuple

from ..section.env import SearchEnv
from ..space import Params

MAX_SCORE = 1e300
"""The bound on a score's magnitude. A failed trial's reward is its negative, so that it ranks last."""


class Trial(NamedTuple):
    point: list[float]
    params: Params
    score: float | None
    """The objective's result, or None if the trial failed."""
    error: str | None = None
    seconds: float | None = None
    """How long the objective took, or None for a burn-in trial."""
    reports: Sequence[float] = ()
    """With `env.prune`, the scores on the way, which end with `score`."""
    forecast: float | None = None
    """For a pruned trial, the final score that it was heading for."""

    @property
    def is_complete(self) -> bool:
        return self.score is not None and self.forecast is None

    def reward(self, config: SearchEnv) -> float:
        if self.score is None:
            return -MAX_SCORE
        return config.sign * (self.score if self.forecast is None else self.forecast)


def best_of(trials: Sequence[Trial], config: SearchEnv) -> Trial | None:
    """Return the trial with the best score, the earliest in a tie, or None if none is complete."""
    scored = (trial for trial in trials if trial.is_complete)
    return max(scored, key=lambda trial: trial.reward(config), default=None)
