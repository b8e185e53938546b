"""The rules of a goal task, as Gymnasium-Robotics defines one, for hindsight replay."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count, islice
from typing import Any

import gymnasium as gym
import numpy as np

from ...agents.exploration.base import random_action
from ...core.errors import ConfigError, RunError
from ...core.spaces.interface import Interface
from ...core.usercode.code import UserCode
from ...core.wording import clipped
from .envs import GymEnvs
from .section import GymEnv
from .seeding import make_seeded

_KEY = "buffer.hindsight"
_GOAL_TASK = (
    "A goal task observes a Dict with achieved_goal and desired_goal, two arrays of the same space, and has "
    "the method compute_reward(achieved_goal, desired_goal, info)."
)
_ARGUMENTS_ONLY = (
    "Relabelling calls it on another copy of the task, with other goals and an empty info. So compute it "
    "from achieved_goal and desired_goal alone, and put anything else that it needs into both goals. "
    "Or set buffer.hindsight=0."
)
_GIVE_TERMINATED = "Give the task the method compute_terminated(achieved_goal, desired_goal, info)."
_TRIAL_STEPS = 100
_NEAR_ENDS = 5
"""How many episodes must end nearer their goal than any other came, before that is taken for no chance."""


class _Rule:
    """Calls one of a task's methods on a batch of goals, or on each goal if it gets batches wrong."""

    def __init__(self, method: Callable[..., Any], first: np.ndarray, second: np.ndarray) -> None:
        self._method, self._takes_batches = method, True
        # No axis of one goal could be mistaken for this batch's.
        desired = np.array([first] * (first.size + 1) + [second])
        achieved = np.array([first] * len(desired))
        with suppress(Exception):  # The single calls raise a true fault again.
            together = self(achieved.copy(), desired.copy())
            apart = [self(achieved[[row]], desired[[row]])[0] for row in (0, -1)]
            if np.allclose(together[[0, -1]], apart, equal_nan=True):  # A sum may run over the whole batch.
                return
        self._takes_batches = False
        self(achieved[:1], desired[:1])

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
        observation = task.reset(seed=0)[0]
        goals = [np.asarray(observation[name], self._dtype).reshape(self._part.shape) for name in names]
        self._reward, self._terminated = _Rule(task.get_wrapper_attr("compute_reward"), *goals), None
        if task.has_wrapper_attr("compute_terminated"):
            with suppress(NotImplementedError):  # A base class may only declare it.
                self._terminated = _Rule(task.get_wrapper_attr("compute_terminated"), *goals)
        self.says_when_it_ends = self._terminated is not None
        self._tolerance = 1e-5 * np.abs(self._reward(np.array(goals), np.array([goals[1]] * 2))).max()
        """The rounding that a reward may have, judged by those of the start and of the goal."""
        self._nearest = math.inf
        """The least shortfall of a real step that did not terminate."""
        self._near_ends: list[float] = []
        """The shortfalls of the real steps that terminated nearer than that, but short of the goal."""

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        rewards = self._reward(self._decoded(achieved), self._decoded(desired))
        if not np.isfinite(rewards).all():
            raise RunError("the task's compute_reward gave a non-finite reward. Fix it there.")
        return rewards

    def reached(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        if self._terminated:
            return self._terminated(self._decoded(achieved), self._decoded(desired)) != 0
        return self._with_shortfalls(achieved, desired)[1] <= 0

    def check(self, outcomes: np.ndarray, rewards: np.ndarray, discounts: np.ndarray) -> None:
        achieved, desired = outcomes[:, self.achieved], outcomes[:, self.desired]
        if self._terminated:
            computed, shortfalls = self.rewards(achieved, desired), None
        else:
            computed, shortfalls = self._with_shortfalls(achieved, desired)
        for row, (paid, found) in enumerate(zip(rewards.tolist(), computed.tolist(), strict=True)):
            if not math.isclose(paid, found, rel_tol=1e-4, abs_tol=self._tolerance):
                nearby = self._around(self._reward, achieved[[row]], desired[[row]])
                if not nearby.min() - self._tolerance <= paid <= nearby.max() + self._tolerance:
                    raise RunError(
                        f"a step gave the reward {paid:g}, and compute_reward gives {found:g} for the goals "
                        "that it observed. The two must agree, after any wrapper that changes rewards. "
                        f"{_ARGUMENTS_ONLY}"
                    )
        if shortfalls is not None:
            self._check_guessed_ends(shortfalls, discounts)
        elif self._terminated:
            for row in np.flatnonzero(self.reached(achieved, desired) & (discounts != 0)):
                if self._around(self._terminated, achieved[[row]], desired[[row]]).all():
                    raise RunError(
                        "compute_terminated was true of a step that did not terminate. The two must agree. "
                        f"{_ARGUMENTS_ONLY}"
                    )

    def _check_guessed_ends(self, shortfalls: np.ndarray, discounts: np.ndarray) -> None:
        """Raise if episodes end near their goals, since relabelling would take each such end for a fall."""
        for shortfall, discount in zip(shortfalls.tolist(), discounts.tolist(), strict=True):
            if discount:
                self._nearest = min(self._nearest, shortfall)
            elif shortfall > 0 and self._nearest < math.inf:
                self._near_ends.append(shortfall)
        self._near_ends = [each for each in self._near_ends if each < self._nearest]
        if len(self._near_ends) >= _NEAR_ENDS:
            raise RunError(
                "episodes end near their goal, where compute_reward pays less than for an exact hit. So "
                f"nothing tells when another goal is reached. {_GIVE_TERMINATED}"
            )

    def _with_shortfalls(self, achieved: np.ndarray, desired: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards, and how far each falls short of an exact hit.

        The better of the hits at both goals counts, since a place may have a cost of its own.
        """
        pairs = np.concatenate([achieved, achieved, desired]), np.concatenate([desired, achieved, desired])
        found, here, there = self.rewards(*pairs).reshape(3, -1)
        return found, np.maximum(here, there) - found

    def _around(self, rule: _Rule, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Return a rule's values for one pair of goals, and with the two just nearer and just further.

        Stored goals are rounded, which may carry a step across the rule's threshold.
        """
        achieved, desired = self._decoded(achieved), self._decoded(desired)
        if achieved.dtype.kind == "f":
            size = max(np.abs([achieved, desired]).max(), *self._part.radius or [0])
            nudge = (2e-6 * size * np.sign(achieved - desired)).astype(self._dtype)
            achieved = np.concatenate([achieved, achieved - nudge, achieved + nudge])
        return rule(achieved, np.repeat(desired, len(achieved), 0))

    def _decoded(self, goals: np.ndarray) -> np.ndarray:
        return self._encoder.decode(self._part, goals).astype(self._dtype)


def check_goals(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Refuse a task whose rewards do not follow from its goals, as far as a brief random play shows."""
    with closing(task := make_seeded(config, code, True, 0, interface.global_generators)):
        try:
            rules, envs = GoalRules(task, interface), GymEnvs([task], interface)
            steps = islice(_random_play(envs, _TRIAL_STEPS), _TRIAL_STEPS)
            outcomes, rewards, discounts = (np.array(column) for column in zip(*steps, strict=True))
            achieved, desired = outcomes[:, rules.achieved], outcomes[:, rules.desired]
            _check_arguments_are_used(rules, envs, achieved, desired[0])
            reached = rules.reached(achieved, desired)
            try:
                rules.check(outcomes, rewards, discounts)
            except RunError as error:
                raise ConfigError(_KEY, str(error)) from error
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            cause = f"{type(error).__name__}: {clipped(str(error), 200)}"
            raise ConfigError(
                _KEY, f"the task fails on goals with an empty info: {cause}. {_GOAL_TASK}"
            ) from error
    if reached.all() and not rules.says_when_it_ends and not np.array_equal(achieved, desired):
        raise ConfigError(
            _KEY,
            "compute_reward pays no more at the goal than elsewhere, and the task lacks the method "
            "compute_terminated(achieved_goal, desired_goal, info). So nothing tells when a goal is reached.",
        )


def _check_arguments_are_used(rules: GoalRules, envs: GymEnvs, places: np.ndarray, real: np.ndarray) -> None:
    """Refuse a method that reads the task's own position or goal in place of the goals that it is given.

    It would agree with real steps, and still be wrong for every relabelled one.
    """
    places = np.unique(places, axis=0)
    goals = np.concatenate([real[None], places[:: len(places) // 12 + 1]])
    pairs = np.repeat(goals, len(goals), 0), np.tile(goals, (len(goals), 1))
    methods = {"compute_reward": rules.rewards}
    methods |= {"compute_terminated": rules.reached} if rules.says_when_it_ends else {}
    first = {name: method(*pairs) for name, method in methods.items()}
    for _ in islice(_random_play(envs, 3), 24):
        for name, method in methods.items():
            if not np.allclose(method(*pairs), first[name], atol=0):
                problem = f"{name} gives other values for the same goals as the task plays on."
                raise ConfigError(_KEY, f"{problem} {_ARGUMENTS_ONLY}")
    elsewhere = ~rules.reached(goals, np.tile(real, (len(goals), 1)))
    for name, values in first.items():
        table = values.reshape(len(goals), -1)  # [achieved, desired]
        if elsewhere.any() and (table == table[:, :1]).all() and table[0, 0] > table[elsewhere].max():
            problem = f"{name} answers for the task's own goal, whatever desired_goal it is given."
            raise ConfigError(_KEY, f"{problem} {_ARGUMENTS_ONLY}")


def _random_play(envs: GymEnvs, longest: int) -> Iterator[tuple[np.ndarray, float, float]]:
    """Yield each random step's observation, reward and discount, in episodes of at most `longest` steps."""
    rng = np.random.default_rng(0)
    for seed in count():
        envs.reset(0, seed)
        for _ in range(longest):
            action = random_action(envs.spaces, None if envs.masks is None else envs.masks[0], rng)
            step, has_ended = envs.step(action[None])
            yield step.observations[0].copy(), step.rewards[0], step.discounts[0]
            if has_ended:
                break
