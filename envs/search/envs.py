"""A search as an environment, in which an episode is a trial.

An observation holds the values chosen so far, zeros for the rest, and lastly how many have been chosen.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np
from gymnasium.spaces import Box

from ...core.errors import InputError
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.spaces.observations import ObservationCodec
from ...core.types import Episode, Spaces, State, Step
from .section.env import SearchEnv
from .space import Space
from .trials.trial import Trial


def probe(config: SearchEnv) -> Interface:
    shape = (len(Space(config.space)) + 1,)
    return Interface(Spaces(shape, "float64", 0), ObservationCodec.for_space(Box(0, shape[0], shape)), 0)


def state_after(values: Sequence[float], size: int) -> np.ndarray:
    return np.array([*values, *[0.0] * (size - len(values)), len(values)], float)


def _step(values: Sequence[float], size: int, reward: float) -> Step:
    ends = np.array([len(values) == size])
    return Step(state_after(values, size)[None], None, np.array([reward]), 1.0 - ends, ends)


def episode_of(trial: Trial, config: SearchEnv) -> Iterator[tuple[np.ndarray, Step]]:
    """Yield the actions and steps of a known trial, starting from `state_after([], size)`."""
    size = len(trial.point)
    for chosen, value in enumerate(trial.point, 1):
        pays = chosen == size or config.reward == "every_step"
        yield np.array([value]), _step(trial.point[:chosen], size, trial.reward(config) if pays else 0.0)


class TrialSource(Protocol):
    """Runs trials, and remembers them. Their numbers start from 1, and leave out the burn-in."""

    def next_point(self, number: int, choose: Callable[[np.ndarray], list[float]]) -> list[float]:
        """Return the point of the trial of this number, as `SearchView.next_trial` does."""
        ...

    def result(self, number: int, point: list[float]) -> Trial:
        """Return the trial of this number, and run it at this point if it has not run before."""
        ...


class SearchEnvs(Envs):
    """The one environment of a search. It also serves as the agent's `SearchView`."""

    def __init__(self, config: SearchEnv, burned_in: list[Trial], runner: TrialSource) -> None:
        super().__init__(probe(config).spaces, 1)
        self._config, self._runner, self._space = config, runner, Space(config.space)
        self._size, self.categories = len(self._space), self._space.categories
        self.trials, self._burned_in = list(burned_in), len(burned_in)
        self.scores[0] = math.nan
        self._values: list[float] = []
        self._plan: list[float] = []
        self._tried = np.empty((0, self._size)), np.empty(0)

    def snap(self, points: np.ndarray) -> np.ndarray:
        return self._space.snap(points)

    def tried(self) -> tuple[np.ndarray, np.ndarray]:
        points, rewards = self._tried
        if new := self.trials[len(rewards) :]:
            self._tried = (
                np.vstack([points, [trial.point for trial in new]]),
                np.append(rewards, [trial.reward(self._config) for trial in new]),
            )
        return self._tried

    def next_trial(self, choose: Callable[[np.ndarray], list[float]]) -> list[float]:
        self._plan = self._runner.next_point(self._number, choose)
        return self._plan

    @property
    def _number(self) -> int:
        return len(self.trials) - self._burned_in + 1

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self._values, self._plan, self.scores[0] = [], [], math.nan
        self.observations[0] = state_after([], self._size)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        """Set the next parameter, and run the trial once all are set.

        With `reward: every_step`, the first step already needs the score, so the trial runs then, with the
        values that `next_trial` gave.
        """
        self._values.append(actions.item())
        chosen, reward, episodes = len(self._values), 0.0, []
        if chosen == self._size or self._config.reward == "every_step":
            point = self._values + self._plan[chosen:]
            trial = self._runner.result(self._number, point)
            reward = trial.reward(self._config)
            if chosen == self._size:
                self.trials.append(trial)
                self.scores[0] = trial.score if trial.score is not None and trial.is_complete else math.nan
                episodes.append(Episode(0, self.scores[0], chosen))
        step = _step(self._values, self._size, reward)
        self.observations[:] = step.observations
        return step, episodes

    def render(self, env: int) -> tuple[np.ndarray, float]:
        raise InputError("a search draws no pictures.")

    def state(self) -> State:
        trials = [trial._asdict() for trial in self.trials]
        return {"trials": trials, "burned_in": self._burned_in, "values": self._values, "plan": self._plan}

    def restore(self, state: State) -> list[int]:
        self.trials[:] = [Trial(**trial) for trial in state["trials"]]
        self._burned_in, self._values, self._plan = state["burned_in"], state["values"], state["plan"]
        self.observations[0] = state_after(self._values, self._size)
        return []
