"""Epsilon-greedy exploration, the default."""

from collections.abc import Callable

import numpy as np

from ...core.config.schedule import Schedule, value_at
from ...core.types import Spaces
from ..parts import Context
from .base import greedy, random_option


class EpsilonGreedy:
    """Takes a random legal action with probability `agent.epsilon`, and otherwise the best one.

    Each choice of a factored action is random or not by itself.
    """

    def __init__(self, epsilon: float | Schedule = 0.0, spaces: Spaces | None = None) -> None:
        self.epsilon = epsilon
        if spaces:
            self._set_spaces(spaces)

    def prepare(self, context: Context) -> None:
        self.epsilon = context.config.dqn.epsilon
        self._set_spaces(context.spaces)

    def _set_spaces(self, spaces: Spaces) -> None:
        self.actions, self._choices = spaces.actions, spaces.choices
        self._spans, self._shape = spaces.spans, spaces.action_shape

    def __call__(
        self, q_values: np.ndarray, masks: np.ndarray | None, step: int, rng: np.random.Generator
    ) -> np.ndarray:
        return self.choose(lambda: q_values, len(q_values), masks, step, rng)

    def choose(
        self,
        q_values: Callable[[], np.ndarray],
        envs: int,
        masks: np.ndarray | None,
        step: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Choose the actions, and compute the Q values only if some environment acts greedily."""
        spans, epsilon = self._spans, value_at(self.epsilon, step)
        draws = rng.random(envs * len(spans)).tolist()
        if max(draws) < epsilon:
            actions = np.empty((envs, *self._shape), np.int64)
        else:
            actions = greedy(q_values(), masks, self._choices)
        for place, draw in enumerate(draws):
            if draw < epsilon:  # Such a draw is uniform below epsilon, so it can also pick the action.
                env, choice = divmod(place, len(spans))
                mask = None if masks is None else masks[env]
                actions.flat[place] = random_option(spans[choice], mask, draw / epsilon)
        return actions
