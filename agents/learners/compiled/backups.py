"""The compiled twin of `agents/backups.py`."""

import math
from collections.abc import Callable

import numpy as np

from ....core.config.parts import SoftBackup
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call
from ....core.kernels.simd import aligned
from ....core.types import Batch


class Greedy:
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
        calls.append(
            Call(_greedy_policy, next_values, batch.next_masks, policy := aligned(next_values.shape))
        )
        return policy, batch.rewards


@lean_kernel
def best_action(values: np.ndarray, mask: np.ndarray) -> int:
    """Return the legal action of the highest value. The first wins a tie."""
    best, highest = -1, -np.inf
    for action in range(len(values)):
        if mask[action] & ((best < 0) | (values[action] > highest)):
            best, highest = action, values[action]
    return best


@lean_kernel
def _greedy_policy(values: np.ndarray, masks: np.ndarray, policy: np.ndarray) -> None:
    policy[:] = 0
    for b in range(len(values)):
        policy[b, best_action(values[b], masks[b])] = 1


class Soft:
    def __init__(self, config: SoftBackup) -> None:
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
        rewards = aligned(batch.rewards.shape)
        calls.append(Call(_log_policy, next_values, batch.next_masks, temperature, logs))
        calls.append(Call(_add_entropy, logs, temperature, batch.discounts, batch.rewards, rewards, policy))
        if alpha:
            values = target_values()
            calls.append(Call(_log_policy, values, batch.masks, temperature, logs))
            calls.append(Call(_add_log_policy, logs, batch.actions, temperature, alpha, clip, rewards))
        return policy, rewards


@lean_kernel
def _log_policy(values: np.ndarray, masks: np.ndarray, temperature: float, logs: np.ndarray) -> None:
    """Write the log of softmax(values / temperature) over the legal actions, and minus infinity elsewhere."""
    for b in range(len(values)):
        highest, total = values[b, best_action(values[b], masks[b])], 0.0
        for a in range(values.shape[1]):
            logs[b, a] = (values[b, a] - highest) / temperature if masks[b, a] else -np.inf
            total += math.exp(logs[b, a])
        log_total = math.log(total)
        for a in range(values.shape[1]):
            logs[b, a] -= log_total


@lean_kernel
def _add_entropy(
    logs: np.ndarray,
    temperature: float,
    discounts: np.ndarray,
    rewards: np.ndarray,
    out: np.ndarray,
    policy: np.ndarray,
) -> None:
    for b in range(len(logs)):
        entropy = 0.0
        for a in range(logs.shape[1]):
            policy[b, a] = probability = math.exp(logs[b, a])
            entropy -= probability * logs[b, a] if probability else 0.0
        out[b] = rewards[b] + discounts[b] * temperature * entropy


@lean_kernel
def _add_log_policy(
    logs: np.ndarray, actions: np.ndarray, temperature: float, alpha: float, clip: float, rewards: np.ndarray
) -> None:
    for b in range(len(logs)):
        rewards[b] += alpha * max(temperature * logs[b, actions[b]], clip)
