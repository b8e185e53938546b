"""A task's own rewards, where Gymnasium's `NormalizeReward` rescales those that the agent learns from."""

from typing import Any

import gymnasium as gym
import numpy as np

from .layers import wrappers_of


def freeze_normalizers(env: gym.Env) -> None:
    """Keep a task's `NormalizeReward` from adapting, so that no evaluation depends on an earlier one."""
    for normalizer in _normalizers_of(env):
        normalizer.update_running_mean = False


def without_normalizers(env: gym.Env) -> gym.Env:
    """Make a task's `NormalizeReward` pass its rewards on as they are."""
    for normalizer in _normalizers_of(env):  # `RawRewards` may yet be put inside it.
        normalizer.step = lambda action, wrapper=normalizer: wrapper.env.step(action)
    return env


def has_normalizer(env: gym.Env) -> bool:
    return bool(_normalizers_of(env))


def _normalizers_of(env: gym.Env) -> list[gym.wrappers.NormalizeReward]:
    return [each for each in wrappers_of(env) if isinstance(each, gym.wrappers.NormalizeReward)]


class RawRewards(gym.Wrapper):
    """Sits just inside a task's `NormalizeReward`, and adds up the rewards that enter it."""

    def __init__(self, normalizer: gym.wrappers.NormalizeReward) -> None:
        super().__init__(normalizer.env)
        normalizer.env, self.total = self, 0.0

    @classmethod
    def insert(cls, env: gym.Env) -> "RawRewards | None":
        """Put one inside the innermost `NormalizeReward` of a task, if it has any."""
        found = _normalizers_of(env)
        return cls(found[-1]) if found else None

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.total += float(np.asarray(result[1]).item())
        return result


def statistics_of(normalizer: gym.wrappers.NormalizeReward) -> list[float]:
    """Return a normaliser's running statistics, which replaying one episode would not bring back."""
    moments = normalizer.return_rms
    values = (moments.mean, moments.var, moments.count, normalizer.discounted_reward)
    return [float(np.asarray(value).item()) for value in values]


def load_statistics(normalizer: gym.wrappers.NormalizeReward, statistics: list[float]) -> None:
    mean, variance, count, discounted = statistics
    moments = normalizer.return_rms
    moments.mean, moments.var, moments.count = np.array(mean), np.array(variance), count
    normalizer.discounted_reward = np.array([discounted])
