"""Gymnasium environments as `Envs`.

The copies are a plain list, so that each episode has a seed of its own. A task that comes as a `VectorEnv` is
run by `vector/` instead.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.errors import ConfigError, InputError, RunError
from ...core.spaces.interface import Interface
from ...core.types import Episode, Metrics, State, Step
from ...core.usercode.code import UserCode
from ...engine.copies import Copies
from .layers import adapting_normalizer
from .masks import LATE_MASK, NO_LEGAL_ACTION, legal_actions, mask_finder, mask_in_info
from .rendering import as_rgb
from .results import (
    FLOAT32_MAX,
    NON_FINITE_OBSERVATION,
    InfoReader,
    finite_check,
    finite_reward,
    misfit,
    reset_result,
    step_result,
)
from .rewards import RawRewards, freeze_normalizers
from .section import GymEnv
from .seeding import make_seeded
from .task_state import TaskState, fingerprints

_FLAGS = (bool, np.bool_)


class GymEnvs(Copies):
    """Copies of a Gymnasium task that step one after another in this process.

    Only `resumable` copies keep what a checkpoint needs of their tasks. With `heeds_masks`, a mask from a
    task that began without one is an error.
    """

    def __init__(
        self,
        envs: list[gym.Env],
        interface: Interface,
        info_keys: Sequence[str] = (),
        resumable: bool = True,
        heeds_masks: bool = False,
    ) -> None:
        super().__init__(interface.spaces, len(envs))
        self._envs, self._encode = envs, interface.encoder.encode
        self._task_action = (
            codec.action if (codec := interface.action_codec) else interface.first_action.__add__
        )
        self._interface, self._is_finite = interface, finite_check(self.spaces)
        self._find_mask = [mask_finder(env, interface) for env in envs]
        self._raw_rewards = [RawRewards.insert(env) for env in envs]
        self._states = [TaskState(env) for env in envs] if resumable else []
        self._heeds_masks, self._action_spaces = heeds_masks, [env.action_space for env in envs]
        views: list[Any] = [array.data for array in self.latest_step[2:5]]
        self._rewards, self._discounts, self._ends = views
        """Views of the step's arrays, whose items Python sets twice as fast."""
        self._read_info = InfoReader(info_keys)
        self._infos: list[dict[str, Any]] = [{} for _ in envs]

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        if self._states:
            self._states[env].before_reset()
        observation, info = reset_result(self._envs[env].reset(seed=seed))
        if self._states:
            self._check_action_space(env)
        self._begin(env, seed)
        if raw := self._raw_rewards[env]:
            raw.total = 0.0
        self._observe(env, observation, info, ended=False)

    def _check_action_space(self, env: int) -> None:
        then, now = self._action_spaces[env], self._envs[env].action_space
        if now is not then and now != then:
            raise RunError(
                f"the environment changed its action_space from {then} to {now}. Set it once, in __init__, "
                'and give the legal actions as info["action_mask"].'
            )

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        episodes = []
        for env, action in enumerate(actions.tolist()):
            if action == self.no_action:  # Its last reward and end must not be counted again.
                self._rewards[env], self._discounts[env], self._ends[env] = 0.0, 1.0, False
            elif self._act(env, action):
                episodes.append(Episode(env, self.scores[env], self._length(env)))
        return self.latest_step, episodes

    def _act(self, env: int, action: Any) -> bool:
        result = self._envs[env].step(self._task_action(action))
        try:
            observation, reward, terminated, truncated, info = result
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = step_result(result)
        if type(info) is not dict or type(terminated) not in _FLAGS or type(truncated) not in _FLAGS:
            observation, reward, terminated, truncated, info = step_result(result)
        if type(reward) is not float or not abs(reward) <= FLOAT32_MAX:
            reward = finite_reward(reward)
        ended = bool(terminated or truncated)
        self._observe(env, observation, info, ended)
        self._rewards[env], self._discounts[env], self._ends[env] = reward, 0.0 if terminated else 1.0, ended
        raw = self._raw_rewards[env]
        self.scores[env] = self.scores[env] + reward if raw is None else raw.total
        self._note(self._actions[env], action)
        return ended

    def _observe(self, env: int, observation: Any, info: dict[str, Any], ended: bool) -> None:
        try:
            values = self._encode(observation)
        except ValueError as error:
            raise misfit(error) from error
        if self._is_finite and not self._is_finite(values):
            raise RunError(NON_FINITE_OBSERVATION)
        self.observations[env], self._infos[env] = values, info
        if self.masks is None:
            if info and self._heeds_masks and mask_in_info(info) is not None:
                raise RunError(LATE_MASK)
            return
        mask = self._find_mask[env](observation, info)
        if mask is None:
            self.masks[env] = True
            return
        self.masks[env] = legal_actions(mask, self._interface)
        if not ended and not np.count_nonzero(self.masks[env]):
            raise RunError(NO_LEGAL_ACTION)

    def measures(self, env: int) -> Metrics:
        return self._read_info(self._infos[env])

    def fingerprints(self, env: int) -> dict[str, int]:
        return fingerprints(self._envs[env])

    def task_states(self) -> list[State]:
        return [state.describe() for state in self._states]

    def load_task_states(self, states: list[dict[str, str]]) -> None:
        for own, saved in zip(self._states, states, strict=True):
            own.load(saved)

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
        if not training and adapting_normalizer(envs[0]):  # A stored run may have it.
            raise ConfigError(
                "env.wrappers",
                "no policy holds the statistics of NormalizeObservation, so a score would not be that of the "
                "policy as it was trained. Train again with agent.normalize_observations=true in its place.",
            )
        on_failure.pop_all()
    for env in () if training else envs:
        freeze_normalizers(env)
    return GymEnvs(envs, interface, config.info, training, training and config.masks is not False)
