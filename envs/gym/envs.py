"""Gymnasium environments behind the `Envs` protocol.

The copies are a plain list. Gymnasium's vector environments would reset by themselves, which hides or reuses
the final observation, and may be a different implementation of the task.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.config.kinds.gym import GymEnv
from ...core.errors import InputError, RunError
from ...core.types import Episode, Metrics, Spaces, Step
from ...core.user_code import UserCode
from ..copies import Copies
from ..interface import Interface
from .info import InfoReader
from .masks import legal_actions, mask_finder
from .pictures import as_rgb
from .rewards import RawRewards, freeze_normalizers
from .seeding import make_seeded

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SMALL_VECTOR = 32
"""The length up to which a vector's sum in Python is a quicker test for NaN than `np.isfinite`."""


class GymEnvs(Copies):
    """Copies of a Gymnasium task that step one after another in this process."""

    def __init__(self, envs: list[gym.Env], interface: Interface, info_keys: Sequence[str] = ()) -> None:
        super().__init__(interface.spaces, len(envs))
        self._envs, self._encode = envs, interface.encoder.encode
        self._task_action = interface.action if interface.joint else interface.first_action.__add__
        self._interface, self._is_finite = interface, _finite_check(self.spaces)
        self._find_mask = [mask_finder(env, interface) for env in envs]
        self._raw_rewards = [RawRewards.insert(env) for env in envs]
        views: list[Any] = [array.data for array in self.latest_step[2:]]
        self._rewards, self._discounts, self._ends = views
        """Views of the step's arrays, whose items Python sets twice as fast."""
        self._read_info = InfoReader(info_keys)
        self._infos: list[dict[str, Any]] = [{} for _ in envs]

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        observation, info = self._envs[env].reset(seed=seed)
        self._begin(env, seed)
        if raw := self._raw_rewards[env]:
            raw.total = 0.0
        self._observe(env, observation, info, ended=False)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        episodes = []
        for env, action in enumerate(actions.tolist()):
            if action < 0:  # Its last reward and end must not be counted again.
                self._rewards[env], self._discounts[env], self._ends[env] = 0.0, 1.0, False
            elif self._act(env, action):
                episodes.append(Episode(env, self.scores[env], len(self._actions[env])))
        return self.latest_step, episodes

    def _act(self, env: int, action: int) -> bool:
        observation, reward, terminated, truncated, info = self._envs[env].step(self._task_action(action))
        if type(reward) is not float or not abs(reward) <= _FLOAT32_MAX:
            reward = finite_reward(reward)
        ended = bool(terminated or truncated)
        self._observe(env, observation, info, ended)
        self._rewards[env], self._discounts[env], self._ends[env] = reward, 0.0 if terminated else 1.0, ended
        raw = self._raw_rewards[env]
        self.scores[env] = self.scores[env] + reward if raw is None else raw.total
        self._actions[env].append(action)
        return ended

    def _observe(self, env: int, observation: Any, info: dict[str, Any], ended: bool) -> None:
        try:
            values = self._encode(observation)
        except ValueError as error:
            raise misfit(error) from error
        if self._is_finite and not self._is_finite(values):
            raise RunError(
                "the environment gave a non-finite observation (NaN, infinity, or beyond float32). "
                "Fix it there."
            )
        self.observations[env], self._infos[env] = values, info
        if self.masks is None:
            return
        mask = self._find_mask[env](observation, info)
        if mask is None:
            self.masks[env] = True
            return
        self.masks[env] = legal_actions(mask, self._interface)
        if not ended and not np.count_nonzero(self.masks[env]):
            raise RunError("the action mask leaves no legal action. End the episode in such a state.")

    def measures(self, env: int) -> Metrics:
        return self._read_info(self._infos[env] or {})

    def statistics(self) -> list[list[float]]:
        return [raw.statistics() if raw else [] for raw in self._raw_rewards]

    def load_statistics(self, statistics: list[list[float]]) -> None:
        for raw, values in zip(self._raw_rewards, statistics, strict=True):
            if raw and values:
                raw.load_statistics(values)

    def render(self, env: int) -> tuple[np.ndarray, float]:
        task = self._envs[env]
        try:
            picture = task.render()
        except NotImplementedError:
            picture = None
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"the environment cannot draw: {error}") from error
        return as_rgb(picture), task.metadata.get("render_fps") or 30

    def close(self) -> None:
        for env in self._envs:
            env.close()


def make_copies(
    config: GymEnv, code: UserCode, interface: Interface, seeds: Sequence[int], training: bool
) -> GymEnvs:
    """Make a copy in this process for each of `seeds`, which are those of the copies' constructors."""
    with ExitStack() as on_failure:
        envs = []
        for seed in seeds:
            envs.append(make_seeded(config, code, training, seed, interface.global_generators))
            on_failure.callback(envs[-1].close)
        on_failure.pop_all()
    for env in () if training else envs:
        freeze_normalizers(env)
    return GymEnvs(envs, interface, config.info)


def encoded(encode: Callable[[Any], np.ndarray], observation: Any) -> np.ndarray:
    try:
        return encode(observation)
    except ValueError as error:
        raise misfit(error) from error


def misfit(error: ValueError) -> RunError:
    return RunError(f"{error}. Make the environment match its observation_space.")


def _finite_check(spaces: Spaces) -> Callable[[np.ndarray], Any] | None:
    if np.dtype(spaces.dtype).kind != "f":
        return None
    if len(spaces.shape) == 1 and spaces.shape[0] <= _SMALL_VECTOR:
        return lambda values: math.isfinite(sum(values.tolist()))  # As doubles, float32s cannot overflow.
    return lambda values: np.count_nonzero(np.isfinite(values)) == values.size


def finite_reward(reward: Any) -> float:
    try:
        number = float(reward if isinstance(reward, (float, int)) else np.asarray(reward).item())
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= _FLOAT32_MAX:
        raise RunError(
            f"the environment gave the reward {reward}, which is non-finite or no float32. Fix it there."
        )
    return number
