"""What `rl check` finds by playing a task at random."""

from dataclasses import dataclass
from typing import Protocol

from ..core.measures import describe_measures
from ..core.types import Metrics
from ..core.wording import clipped, counted

_LISTED_RANGES = 32


class Described(Protocol):
    """What a kind has found out about its task: a `Survey`, or a dataclass of its own."""

    def describe(self) -> list[str]: ...


@dataclass(frozen=True)
class Survey:
    steps: int
    episodes: int
    """How many episodes ended within `steps`."""
    observations: dict[str, list[float]]
    """The lowest and the highest value seen, for each value of a short vector and for each larger array."""
    rewards: list[float]
    """The lowest and the highest reward of a step."""
    rewarded_steps: int
    """How many steps had a reward other than 0."""
    random_return: float | None
    """The mean return of the episodes that ended."""
    standard_error: float | None
    mean_length: float | None
    terminates_at: int | None
    """The step at which every episode terminated, which may be a time limit. Truncation does not count."""
    measures: Metrics
    """`success_rate` and the means of `env.info`, where the task reports them."""
    repeats: bool | None
    """Whether the same seeds and actions gave the same play again. None means that it is not known."""
    shares_state: bool | None
    """Whether two copies in one process disturb each other. Only a task that repeats can show it."""

    def describe(self) -> list[str]:
        """Return the findings as lines for people."""
        ranges = [f"  {clipped(name)}: {_span(*bounds)}" for name, bounds in self.observations.items()]
        unlisted = len(ranges) - _LISTED_RANGES
        more = [f"  and {unlisted:,} more, which --json lists"] if unlisted > 0 else []
        return [
            self._returns(),
            *self._time_limit(),
            *describe_measures(self.measures),
            self._rewards(),
            "Observations:",
            *ranges[:_LISTED_RANGES],
            *more,
            f"{_REPEATS[self.repeats]} {_SHARING[self.shares_state]}".strip(),
        ]

    def _returns(self) -> str:
        if self.random_return is None:
            return (
                f"Random play: no episode ended in {counted(self.steps, 'step')}. "
                "If the task has no time limit, give it one."
            )
        error = "" if self.standard_error is None else f" (standard error {self.standard_error:.3g})"
        return (
            f"Random play: mean return {self.random_return:.6g}{error} over "
            f"{counted(self.episodes, 'episode')} of {self.mean_length:.4g} steps on average."
        )

    def _time_limit(self) -> list[str]:
        if self.terminates_at in (None, 1):
            return []
        return [
            f"Every episode terminated at step {self.terminates_at:,}. If that is a time limit which the "
            "observation does not show, return truncated instead: "
            "an end that cannot be foreseen is noise in the targets."
        ]

    def _rewards(self) -> str:
        if not self.rewarded_steps:
            return (
                f"Rewards: none in {counted(self.steps, 'step')}. Learning begins only once exploration "
                "finds one, which may take long."
            )
        rarity = f", and not 0 on {self.rewarded_steps:,} of {self.steps:,} steps"
        return f"Rewards: {_span(*self.rewards)}{rarity * (self.rewarded_steps < self.steps)}."


_REPEATS = {
    True: "A seed repeats an episode.",
    False: "A seed does not repeat an episode. For runs to repeat and resume exactly, draw from "
    "self.np_random after super().reset(seed=seed), and keep what outlasts a reset with state() and "
    "load_state(state).",
    None: "The task failed when it was played again, so it is not known whether a seed repeats.",
}
_SHARING = {
    True: "Copies in one process share state, so each needs a worker of its own.",
    False: "Copies share no state.",
    None: "",
}


def _span(low: float, high: float) -> str:
    return f"always {low:.6g}" if low == high else f"{low:.6g} to {high:.6g}"
