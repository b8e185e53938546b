"""The interface of an exploration strategy, and the choice of a best or a random legal action."""

from typing import Protocol

import numpy as np


class Exploration(Protocol):
    """Chooses the actions in training.

    A call may also take the keyword `observations`, and the class may have a method `start_episode(env)`.
    """

    def __call__(
        self, q_values: np.ndarray, masks: np.ndarray | None, step: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose one action for each environment. `q_values` and `masks` are [envs, actions]."""
        ...


def greedy(values: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    """Return the best legal action [batch] of values [batch, actions]. The first wins a tie."""
    return (values if masks is None else np.where(masks, values, -np.inf)).argmax(1)


def random_action(actions: int, mask: np.ndarray | None, draw: float) -> int:
    """Pick a legal action. Each is equally likely if `draw` is uniform in [0, 1)."""
    if mask is None:
        return min(int(draw * actions), actions - 1)
    legal = np.flatnonzero(mask)
    return legal[random_action(len(legal), None, draw)]
