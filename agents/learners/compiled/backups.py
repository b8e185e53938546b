"""The compiled twin of `agents/backups.py`."""

import math
from collections.abc import Callable

import numpy as np

from ....core.config.parts import SoftBackup
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call
from ....core.kernels.simd import aligned
from ....core.types import Batch, Spaces


def bounds_of(spaces: Spaces) -> np.ndarray:
    """Return where each choice's options begin among the Q values, and where the last one's end."""
    return np.array([0, *(span.stop for span in spaces.spans)], np.int64)


def options_of(batch: Batch) -> np.ndarray:
    """View the actions as [batch, choices], in which one that is not factored is a single choice."""
    return batch.actions.reshape(len(batch.actions), -1)


class Greedy:
    def __init__(self, spaces: Spaces) -> None:
        self._bounds = bounds_of(spaces)

    def __call__(
        self,
        calls: list[Call],
        batch: Batch,
        next_values: np.ndarray,
        target_values: Callable[[], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights over next actions, and the rewards.

        `target_values` records the target network's Q values of the batch's observations.
        """
        policy = aligned(next_values.shape)
        calls.append(Call(_greedy_policy, next_values, batch.next_masks, self._bounds, policy))
        return policy, batch.rewards


@lean_kernel
def best_action(values: np.ndarray, mask: np.ndarray, start: int, stop: int) -> int:
    """Return the legal action of the highest value within a range. The first wins a tie."""
    best, highest = -1, -np.inf
    for action in range(start, stop):
        if mask[action] & ((best < 0) | (values[action] > highest)):
            best, highest = action, values[action]
    return best


@lean_kernel
def _greedy_policy(values: np.ndarray, masks: np.ndarray, bounds: np.ndarray, policy: np.ndarray) -> None:
    policy[:], choices = 0, len(bounds) - 1
    for b in range(len(values)):
        for choice in range(choices):
            policy[b, best_action(values[b], masks[b], bounds[choice], bounds[choice + 1])] = 1 / choices


class Soft:
    def __init__(self, config: SoftBackup, spaces: Spaces) -> None:
        self._bounds = bounds_of(spaces)
        self._config, self._settings = config, np.array(config.scaled(1.0))

    def set_reward_scale(self, scale: float) -> None:
        self._settings[:] = self._config.scaled(scale)

    def __call__(
        self,
        calls: list[Call],
        batch: Batch,
        next_values: np.ndarray,
        target_values: Callable[[], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        temperature, alpha, clip = (self._settings[index, ...] for index in range(3))
        policy, logs = aligned(next_values.shape), np.zeros(next_values.shape)
        rewards, share = aligned(batch.rewards.shape), 1 / (len(self._bounds) - 1)
        calls.append(Call(_log_policy, next_values, batch.next_masks, self._bounds, temperature, logs))
        calls.append(
            Call(_add_entropy, logs, share, temperature, batch.discounts, batch.rewards, rewards, policy)
        )
        if alpha:
            values = target_values()
            calls.append(Call(_log_policy, values, batch.masks, self._bounds, temperature, logs))
            calls.append(Call(_add_log_policy, logs, options_of(batch), temperature, alpha, clip, rewards))
        return policy, rewards


@lean_kernel
def _log_policy(
    values: np.ndarray, masks: np.ndarray, bounds: np.ndarray, temperature: float, logs: np.ndarray
) -> None:
    """Write each legal option's log-probability under softmax(Q / temperature), and else minus infinity."""
    for b in range(len(values)):
        for choice in range(len(bounds) - 1):
            start, stop, divisor = bounds[choice], bounds[choice + 1], temperature * (len(bounds) - 1)
            highest, total = values[b, best_action(values[b], masks[b], start, stop)], 0.0
            for a in range(start, stop):
                logs[b, a] = (values[b, a] - highest) / divisor if masks[b, a] else -np.inf
                total += math.exp(logs[b, a])
            log_total = math.log(total)
            for a in range(start, stop):
                logs[b, a] -= log_total


@lean_kernel
def _add_entropy(
    logs: np.ndarray,
    share: float,
    temperature: float,
    discounts: np.ndarray,
    rewards: np.ndarray,
    out: np.ndarray,
    policy: np.ndarray,
) -> None:
    for b in range(len(logs)):
        entropy = 0.0
        for a in range(logs.shape[1]):
            probability = math.exp(logs[b, a])
            policy[b, a] = share * probability
            entropy -= probability * logs[b, a] if probability else 0.0
        out[b] = rewards[b] + discounts[b] * temperature * entropy


@lean_kernel
def _add_log_policy(
    logs: np.ndarray, options: np.ndarray, temperature: float, alpha: float, clip: float, rewards: np.ndarray
) -> None:
    for b in range(len(logs)):
        taken = 0.0
        for option in options[b]:
            taken += logs[b, option]
        rewards[b] += alpha * max(temperature * taken, clip)
