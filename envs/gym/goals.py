"""The rules of a goal task, as Gymnasium-Robotics defines one, for hindsight replay."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.config.kinds.gym import GymEnv
from ...core.errors import ConfigError, RunError
from ...core.user_code import UserCode
from ...core.wording import clipped
from ..interface import Interface
from .envs import GymEnvs
from .seeding import make_seeded

_KEY = "buffer.hindsight"
_GOAL_TASK = (
    "A goal task observes a Dict with achieved_goal and desired_goal, two arrays of the same space, and has "
    "the method compute_reward(achieved_goal, desired_goal, info)."
)
_TRIAL_STEPS = 100


class _Rule:
    """Calls one of a task's methods on a batch of goals, or on each goal if it takes no batches."""

    def __init__(self, method: Callable[..., Any], goal: np.ndarray) -> None:
        self._method, self._takes_batches = method, True
        batch = np.array([goal] * (goal.size + 2))  # No axis of one goal could be mistaken for this batch's.
        try:
            self(batch, batch)
        except Exception:  # The single calls raise a true fault again.
            self._takes_batches = False
            self(batch[:1], batch[:1])

    def __call__(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._takes_batches:
            found = self._method(achieved, desired, np.full(len(achieved), {}))
        else:
            found = [self._method(*pair, {}) for pair in zip(achieved, desired, strict=True)]
        return np.asarray(found, float).reshape(len(achieved))


class GoalRules:
    """Implements `Goals` with a task's own `compute_reward` and `compute_terminated`.

    If the task lacks the latter, a goal counts as reached where its reward is that of an exact hit.
    """

    def __init__(self, task: gym.Env, interface: Interface) -> None:
        self._encoder, names = interface.encoder, ("achieved_goal", "desired_goal")
        achieved, desired = entries = [self._encoder.entry(name) for name in names]
        lacks = [
            f"an array {name} in its observations"
            for name, entry in zip(names, entries, strict=True)
            if not entry
        ]
        lacks += [] if task.has_wrapper_attr("compute_reward") else ["the method compute_reward"]
        if lacks or not (achieved and desired):
            raise ConfigError(_KEY, f"the task lacks {' and '.join(lacks)}. {_GOAL_TASK}")
        (self._part, self.achieved), (other, self.desired) = achieved, desired
        if replace(other, path=self._part.path) != self._part:
            raise ConfigError(_KEY, f"the task's two goals have different spaces. {_GOAL_TASK}")
        assert isinstance(task.observation_space, gym.spaces.Dict)
        self._dtype = task.observation_space[names[0]].dtype
        goal = np.asarray(task.reset(seed=0)[0][names[0]], self._dtype)
        self._reward, self._terminated = _Rule(task.get_wrapper_attr("compute_reward"), goal), None
        if task.has_wrapper_attr("compute_terminated"):
            with suppress(NotImplementedError):  # A base class may only declare it.
                self._terminated = _Rule(task.get_wrapper_attr("compute_terminated"), goal)
        self.says_when_it_ends = self._terminated is not None

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        rewards = self._reward(self._decoded(achieved), self._decoded(desired))
        if not np.isfinite(rewards).all():
            raise RunError("the task's compute_reward gave a non-finite reward. Fix it there.")
        return rewards

    def reached(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._terminated:
            return self._terminated(self._decoded(achieved), self._decoded(desired)) != 0
        found, best = np.split(self.rewards(np.concatenate([achieved, desired]), np.tile(desired, (2, 1))), 2)
        return found >= best

    def _decoded(self, goals: np.ndarray) -> np.ndarray:
        return self._encoder.decode(self._part, goals).astype(self._dtype)


def check_goals(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Refuse a task whose rewards do not follow from its goals, as far as a brief random play shows."""
    with closing(task := make_seeded(config, code, True, 0, interface.global_generators)):
        try:
            rules = GoalRules(task, interface)
            outcomes, rewards, discounts = _random_play(GymEnvs([task], interface))
            achieved, desired = outcomes[:, rules.achieved], outcomes[:, rules.desired]
            computed, reached = rules.rewards(achieved, desired), rules.reached(achieved, desired)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            cause = f"{type(error).__name__}: {clipped(str(error), 200)}"
            raise ConfigError(
                _KEY, f"the task fails on goals with an empty info: {cause}. {_GOAL_TASK}"
            ) from error
    if len(wrong := np.flatnonzero(~np.isclose(computed, rewards, rtol=1e-3, atol=1e-4))):
        raise ConfigError(
            _KEY,
            f"a step gave the reward {rewards[wrong[0]]:g}, and compute_reward gives {computed[wrong[0]]:g}. "
            "The two must agree, with an empty info and after any wrapper that changes rewards.",
        )
    if rules.says_when_it_ends and discounts[reached].any():
        raise ConfigError(
            _KEY, "compute_terminated was true of a step that did not terminate. The two must agree."
        )
    if reached.all() and not rules.says_when_it_ends and not np.array_equal(achieved, desired):
        raise ConfigError(
            _KEY,
            "compute_reward pays no more at the goal than elsewhere, and the task lacks the method "
            "compute_terminated(achieved_goal, desired_goal, info). So nothing tells when a goal is reached.",
        )


def _random_play(envs: GymEnvs) -> list[np.ndarray]:
    """Return the observations that some random steps led to, their rewards, and their discounts."""
    rng, steps, has_ended = np.random.default_rng(0), [], True
    for seed in range(_TRIAL_STEPS):
        if has_ended:
            envs.reset(0, seed)
        legal = np.arange(envs.spaces.actions) if envs.masks is None else np.flatnonzero(envs.masks[0])
        step, has_ended = envs.step(rng.choice(legal, 1))
        steps.append((step.observations[0].copy(), step.rewards[0], step.discounts[0]))
    return [np.array(column) for column in zip(*steps, strict=True)]
