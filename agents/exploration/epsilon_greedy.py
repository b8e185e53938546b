"""Epsilon-greedy exploration, the default."""

from collections.abc import Callable

import numpy as np

from ...core.config.schedule import Schedule, value_at
from ..parts import Context
from .base import greedy, random_action


class EpsilonGreedy:
    """Takes a random legal action with probability `agent.epsilon`, and otherwise the best one."""

    def __init__(self, epsilon: float | Schedule = 0.0, actions: int = 0) -> None:
        self.epsilon, self.actions = epsilon, actions

    def prepare(self, context: Context) -> None:
        self.epsilon, self.actions = context.config.dqn.epsilon, context.spaces.actions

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
        epsilon, draws = value_at(self.epsilon, step), rng.random(envs).tolist()
        actions = np.empty(envs, np.int64) if max(draws) < epsilon else greedy(q_values(), masks)
        for env, draw in enumerate(draws):
            if draw < epsilon:  # Such a draw is uniform below epsilon, so it can also pick the action.
                mask = None if masks is None else masks[env]
                actions[env] = random_action(self.actions, mask, draw / epsilon)
        return actions
