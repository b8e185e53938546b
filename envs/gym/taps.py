"""Playing the same episodes again in a task, while its layers' results are recorded or altered."""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.spaces.interface import Interface
from .envs import GymEnvs
from .survey import RandomWalker

OBSERVATION, REWARD = 0, 1
"""The places of the observation and of the reward in the results of a step."""
_STEPS, _SECONDS = 60, 0.5

Results = list[Any]
"""What one `reset` or `step` returned."""


class TaskCall(NamedTuple):
    """A reset with a seed, or a step with an action."""

    seed: int | None
    action: Any = None


def random_play(env: gym.Env, interface: Interface) -> tuple[list[TaskCall], list[Results]]:
    """Play for a moment, and return the calls that were made and what they gave."""
    calls: list[TaskCall] = []
    player, deadline = RandomWalker(GymEnvs([_Calls(env, calls)], interface), seed=0), monotonic() + _SECONDS
    with recorded(env) as seen, suppress(Exception):  # Training will show the task's error, with its step.
        while len(calls) < _STEPS and (len(calls) < 4 or monotonic() < deadline):
            player.step()
    return calls[: len(seen)], seen


class _Calls(gym.Wrapper):
    """Notes each reset and step."""

    def __init__(self, env: gym.Env, calls: list[TaskCall]) -> None:
        super().__init__(env)
        self._calls = calls

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._calls.append(TaskCall(seed))
        return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        self._calls.append(TaskCall(None, deepcopy(action)))
        return self.env.step(action)


def replay(env: gym.Env, calls: list[TaskCall]) -> list[Results]:
    """Repeat the calls, and return what they gave, or nothing if the task raises."""
    with recorded(env) as seen, suppress(Exception):
        has_ended = False
        for seed, action in calls:
            if seed is not None:
                env.reset(seed=seed)
                has_ended = False
            elif not has_ended:
                has_ended = any(env.step(deepcopy(action))[2:4])
        return seen
    return []


@contextmanager
def recorded(layer: gym.Env) -> Generator[list[Results]]:
    """Collect the observation of each of a layer's resets, and the observation and reward of each step."""
    seen: list[Results] = []
    with tapped(layer, lambda results: seen.append(deepcopy(results[: 2 if len(results) > 2 else 1]))):
        yield seen


@contextmanager
def tapped(layer: gym.Env, change: Callable[[Results], object]) -> Generator[None]:
    """Let `change` see and alter a layer's results. A wrapper in between would hide its attributes."""

    def call(method: Callable[..., Any], *arguments: Any, **kwargs: Any) -> Any:
        change(results := list(method(*arguments, **kwargs)))
        return tuple(results)

    reset, step = layer.reset, layer.step
    layer.reset, layer.step = partial(call, reset), partial(call, step)
    try:
        yield
    finally:
        layer.reset, layer.step = reset, step


def same(first: Any, second: Any) -> bool:
    """Whether two nests of observations and rewards are equal, but for rounding."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(same, first, second))
    try:
        one, other = np.asarray(first), np.asarray(second)
        return one.shape == other.shape and np.allclose(one, other, atol=0, equal_nan=True)
    except (TypeError, ValueError):  # Text, or an object that the space does not mention.
        return not isinstance(first, str) or first == second
