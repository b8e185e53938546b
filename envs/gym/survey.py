"""Playing a task at random for a moment, to learn its ranges and whether its episodes follow from a seed."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from statistics import fmean, stdev
from time import monotonic
from typing import Any

import gymnasium as gym
import numpy as np

from ...agents.exploration.base import random_action
from ...core.errors import RunError
from ...core.measures import mean_measures
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY
from ...core.types import Episode, Metrics, State
from ...core.usercode.code import UserCode
from .envs import GymEnvs
from .section import GymEnv
from .seeding import make_seeded

Make = Callable[[], gym.Env]

EPISODES, STEPS, SECONDS = 20, 5_000, 2.0
"""Random play ends at whichever of these comes first."""
_TRACE_STEPS, _LONG_TRACE_STEPS = 12, 100
"""The least length of the plays that are compared before every run, and in a survey."""
_MOST_TRACE_STEPS = 1_000
_ROUNDS = 6
"""How often in a row shared state must show, since unseeded noise can make one play differ by chance."""
_CLOCK_EPISODES = 5
"""If at least this many episodes all terminate at one length, the task is taken to have a time limit."""
_LISTED_VALUES = 16
"""A vector of up to this length has a range for each of its values."""


def copies_share_state(config: GymEnv, code: UserCode, interface: Interface) -> bool:
    return disturb_each_other(_maker(config, code, interface), interface)


def disturb_each_other(make: Make, interface: Interface) -> bool:
    """Whether two copies of a task in one process are found to share state."""
    return bool(_compare_copies(make, interface, _TRACE_STEPS)[1])


def survey_task(config: GymEnv, code: UserCode, interface: Interface) -> State:
    return survey(_maker(config, code, interface), interface, config.info)


def survey(make: Make, interface: Interface, info_keys: Sequence[str] = ()) -> State:
    """Return the fields of a `Survey`, as JSON values."""
    ranges = _Ranges(make())
    with closing(GymEnvs([ranges], interface, info_keys)) as envs:
        found = _play_randomly(envs) | {"observations": ranges.by_name()}
        repeats, shared = _compare_copies(make, interface, _LONG_TRACE_STEPS, envs)
    return found | {"repeats": repeats, "shares_state": shared}


def _maker(config: GymEnv, code: UserCode, interface: Interface) -> Make:
    return lambda: make_seeded(config, code, False, 0, interface.global_generators)


class RandomWalker:
    """Takes random legal actions in one copy, and starts the next episode when one ends."""

    def __init__(self, envs: GymEnvs, seed: int) -> None:
        self._envs, self._rng, self._has_ended = envs, np.random.default_rng(seed), True
        self.terminations = 0
        """How many episodes ended without being truncated."""

    def step(self) -> tuple[float, list[Episode]]:
        """Return the reward as it counts towards the score, and the episode if it has ended."""
        envs = self._envs
        if self._has_ended:
            envs.reset(0, int(self._rng.integers(2**31)))
        action = random_action(envs.spaces, None if envs.masks is None else envs.masks[0], self._rng)
        before = envs.scores[0]
        step, episodes = envs.step(action[None])
        self._has_ended = bool(episodes)
        self.terminations += not step.discounts[0]
        return envs.scores[0] - before, episodes


def _play_randomly(envs: GymEnvs) -> State:
    player, deadline = RandomWalker(envs, seed=0), monotonic() + SECONDS
    rewards: list[float] = []
    episodes: list[Episode] = []
    measures: list[Metrics] = []
    while not rewards or (len(episodes) < EPISODES and len(rewards) < STEPS and monotonic() < deadline):
        try:
            reward, ended = player.step()
        except RunError as error:
            raise RunError(f"at step {len(rewards) + 1:,} of random play: {error}") from error
        rewards.append(reward)
        episodes += ended
        measures += [envs.measures(0) for _ in ended]
    scores, lengths = [episode.score for episode in episodes], {episode.length for episode in episodes}
    has_clock = player.terminations == len(episodes) >= _CLOCK_EPISODES and len(lengths) == 1
    return {
        "steps": len(rewards),
        "episodes": len(episodes),
        "rewards": [min(rewards), max(rewards)],
        "rewarded_steps": sum(map(bool, rewards)),
        "random_return": fmean(scores) if scores else None,
        "standard_error": stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else None,
        "mean_length": fmean(episode.length for episode in episodes) if episodes else None,
        "terminates_at": min(lengths) if has_clock else None,
        "measures": mean_measures(measures),
    }


def _compare_copies(
    make: Make, interface: Interface, steps: int, first: GymEnvs | None = None
) -> tuple[bool | None, bool | None]:
    """Return whether a seed repeats a play, and whether copies share state. None is for not known."""
    if first is None:
        try:
            first = GymEnvs([make()], interface)
        except Exception:  # The probe could make one, so the simulator starts only once in a process.
            return None, True
        with closing(first):
            return _compare_copies(make, interface, steps, first)
    if not (alone := _first_trace(first, steps)):
        return None, None  # Training will show the task's error, with its step.
    steps = len(alone)
    repeats = _trace(first, steps) == alone
    try:
        second = GymEnvs([make()], interface)
    except Exception:
        return repeats, True
    with closing(second):
        for _ in range(_ROUNDS if repeats else 0):
            if _trace(first, steps, beside=second) == alone:
                return _trace(second, steps) == alone, False
            if _trace(first, steps) != alone and _trace(second, steps) != alone:
                return False, None
    return (True, True) if repeats else (False, None)


def _play(envs: GymEnvs, beside: GymEnvs | None = None) -> Iterator[tuple[int, float, list[Episode]]]:
    """Yield what a fixed play of one copy shows at each step.

    Another copy, `beside` it, takes a step of a different play after each.
    """
    player, other = RandomWalker(envs, seed=1), beside and RandomWalker(beside, seed=2)
    while True:
        reward, ended = player.step()
        yield hash(envs.observations.tobytes()), reward, ended
        if other:
            other.step()


def _first_trace(envs: GymEnvs, steps: int) -> list[Any]:
    """Return at least `steps` of the fixed play as time allows, or nothing if the task raises.

    It goes on to the end of an episode, since a shared clock may show nowhere else.
    """
    seen, has_ended, deadline = [], False, monotonic() + SECONDS / 4
    with suppress(Exception):
        for step in islice(_play(envs), _MOST_TRACE_STEPS):
            seen.append(step)
            has_ended = has_ended or bool(step[-1])
            if (has_ended and len(seen) >= steps) or (len(seen) >= 3 and monotonic() > deadline):
                break
        return seen
    return []


def _trace(envs: GymEnvs, steps: int, beside: GymEnvs | None = None) -> list[Any]:
    """Return the first `steps` of the fixed play, or nothing if the task raises."""
    with suppress(Exception):
        return list(islice(_play(envs, beside), steps))
    return []


class _Ranges(gym.ObservationWrapper):
    """Notes the lowest and the highest of each number in the observations, as the task gives them."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._bounds: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def observation(self, observation: Any) -> Any:
        for name, values in _arrays(observation, "observation"):
            if values.ndim > 1 or values.size > _LISTED_VALUES:
                low, high = values.min(), values.max()
            else:
                low = high = values
            lowest, highest = self._bounds.get(name, (low, high))
            if np.shape(lowest) == np.shape(low):  # The encoder reports one of another shape.
                self._bounds[name] = np.minimum(lowest, low), np.maximum(highest, high)
        return observation

    def by_name(self) -> dict[str, list[float]]:
        ranges = {}
        for name, (lowest, highest) in self._bounds.items():
            for index, bounds in enumerate(zip(lowest.flat, highest.flat, strict=True)):
                ranges[f"{name}[{index}]" if lowest.size > 1 else name] = list(map(float, bounds))
        return ranges


def _arrays(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays of numbers in an observation, each with its dotted name."""
    if isinstance(value, Mapping | tuple):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            if key != MASK_KEY:
                yield from _arrays(inner, f"{name}.{key}")
    else:
        with suppress(ValueError):  # A ragged list.
            if (values := np.asarray(value)).dtype.kind in "biuf" and values.size:
                yield name, values
