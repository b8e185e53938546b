"""Dabney et al. 2021, "Temporally-Extended epsilon-Greedy Exploration" (ez-greedy)."""

from typing import Any

import numpy as np

from ...core.config.parts import EzGreedyExploration
from ...core.config.schedule import value_at
from ...core.types import State
from ..parts import Context
from .base import greedy, random_option
from .epsilon_greedy import EpsilonGreedy


class EzGreedy(EpsilonGreedy):
    """Holds each random action or option for a number of steps that is drawn from a zeta distribution."""

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        self._config = EzGreedyExploration(**keys)

    def prepare(self, context: Context) -> None:
        super().prepare(context)
        self._held, self._steps_left = np.zeros((2, context.config.env.count, *self._shape), np.int64)

    def start_episode(self, env: int) -> None:
        self._steps_left[env] = 0

    def __call__(
        self, q_values: np.ndarray, masks: np.ndarray | None, step: int, rng: np.random.Generator
    ) -> np.ndarray:
        held, steps_left = (each.reshape(len(q_values), -1) for each in (self._held, self._steps_left))
        if masks is not None:
            steps_left[~np.take_along_axis(masks, held, 1)] = 0
        begins = (steps_left == 0) & (rng.random(held.shape) < value_at(self.epsilon, step))
        for env, choice in zip(*begins.nonzero(), strict=True):
            mask = None if masks is None else masks[env]
            held[env, choice] = random_option(self._spans[choice], mask, rng.random())
            steps_left[env, choice] = min(rng.zipf(self._config.exponent), self._config.longest)
        actions = np.where(self._steps_left > 0, self._held, greedy(q_values, masks, self._choices))
        steps_left -= steps_left > 0
        return actions

    def state(self) -> State:
        return {"held": self._held, "steps_left": self._steps_left}

    def load_state(self, state: State) -> None:
        self._held[:], self._steps_left[:] = state["held"], state["steps_left"]
