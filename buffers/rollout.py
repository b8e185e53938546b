"""The latest steps of every environment, and their Q(lambda) returns (Peng and Williams 1996)."""

import math

import numpy as np

from ..core.types import Spaces, State, Step

_SKIPPED = -1
"""The action of a row that is no step. The step before it ended its episode, so no return reads it."""


def lambda_returns(
    rewards: np.ndarray, discounts: np.ndarray, ends: np.ndarray, next_values: np.ndarray, trace: float
) -> np.ndarray:
    """Return G[t] = r[t] + d[t] * (trace * G[t + 1] + (1 - trace) * v[t + 1]). All arrays are [steps, envs].

    `next_values[t]` is v[t + 1]. At an episode's end and at the last step, it replaces the whole bracket. So
    a time limit bootstraps from its final observation, and takes nothing from the next episode.
    """
    returns, following = np.empty(rewards.shape), next_values[-1]
    for t in reversed(range(len(rewards))):
        mixed = np.where(ends[t], next_values[t], trace * following + (1 - trace) * next_values[t])
        returns[t] = following = rewards[t] + discounts[t] * mixed
    return returns


class Rollout:
    """Holds `length` steps of each environment. Every array is [length, envs, ...]."""

    def __init__(self, spaces: Spaces, length: int, envs: int) -> None:
        self.stacks, self.next_stacks = np.zeros((2, length, envs, *spaces.stack), spaces.dtype)
        self.masks, self.next_masks = np.ones((2, length, envs, spaces.actions), bool)
        self.rewards, self.discounts = np.zeros((2, length, envs))
        self.actions = np.zeros((length, envs, *spaces.action_shape), np.int64)
        self.ends = np.zeros((length, envs), bool)
        self.length, self.written = length, 0
        """`written` counts the steps of the whole run, so the next one goes to `written % length`."""

    @staticmethod
    def bytes_needed(spaces: Spaces, length: int, envs: int) -> int:
        stack_and_mask = math.prod(spaces.stack) * np.dtype(spaces.dtype).itemsize + spaces.actions
        scalars = 8 * (2 + len(spaces.spans)) + 1  # The reward, the discount, the action and the end's flag.
        return length * envs * (2 * stack_and_mask + scalars)

    def begin_step(self, stacks: np.ndarray, masks: np.ndarray | None, actions: np.ndarray) -> None:
        t = self.written % self.length
        self.stacks[t], self.masks[t], self.actions[t] = stacks, True if masks is None else masks, actions

    def end_step(self, step: Step, next_stacks: np.ndarray) -> None:
        t = self.written % self.length
        self.rewards[t], self.discounts[t], self.ends[t] = step.rewards, step.discounts, step.ends
        self.next_stacks[t], self.next_masks[t] = next_stacks, True if step.masks is None else step.masks
        if step.skipped is not None:
            self.actions[t, step.skipped] = _SKIPPED
        self.written += 1

    def taken(self) -> np.ndarray:
        """Return the flat indices of the rows that are steps."""
        return np.flatnonzero(self.actions.reshape(self.ends.size, -1)[:, 0] != _SKIPPED)

    def truncate(self, env: int) -> None:
        """End an environment's episode at its latest step, if that has not ended it."""
        self.ends[(self.written - 1) % self.length, env] = True

    def _arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def state(self) -> State:
        return self._arrays() | {"written": self.written}

    def load_state(self, state: State) -> None:
        for name, array in self._arrays().items():
            array[...] = state[name]
        self.written = state["written"]
