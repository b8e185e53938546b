"""Refuses, before a run starts, a task whose habits would spoil what is learned or reported.

Only a new run is examined, so that none of this keeps a stored policy from being scored.
"""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from copy import deepcopy
from functools import partial, reduce
from itertools import cycle
from operator import getitem
from time import monotonic
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from ...core.errors import ConfigError, RunError
from ...core.spaces.interface import Interface
from ...core.usercode.code import UserCode
from ...core.wording import clipped
from .layers import adapting_normalizer, custom_classes, layers_of, package_of, wrappers_of
from .make import make_base, with_wrappers
from .rewards import without_normalizers
from .section import GymEnv
from .seeding import make_seeded
from .suites import has_idle_mission
from .survey import SECONDS, Make
from .taps import OBSERVATION, REWARD, Results, TaskCall, random_play, recorded, replay, same, tapped
from .task_state import TaskState

_RESETS = 20
"""How many first observations are searched for text that changes."""
_PASSIVE = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_STATISTICS = {
    OBSERVATION: "keeps running statistics of the observations. No policy file holds them, so evaluation "
    "would see other values than training. Remove it: agent.normalize_observations=true does that job.",
    REWARD: "pays rewards that depend on earlier episodes, as running statistics or a count bonus do, so "
    "evaluation would not report the task's return. List it in env.wrappers with train_only: true, or "
    "remove it: agent.normalize_rewards scales rewards.",
}


def check_habits(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Examine the task as evaluation has it, and as training has it if that differs."""
    for training in (False, True) if any(each.train_only for each in config.wrappers) else (False,):
        make = partial(make_seeded, config, code, training, 0, interface.global_generators)
        with closing(env := without_normalizers(make())):
            if normalizer := adapting_normalizer(env):
                raise ConfigError("env.wrappers", f"{type(normalizer).__name__} {_STATISTICS[OBSERVATION]}")
            wrappers = [layer for layer in layers_of(env)[1:] if _may_alter(layer)]
            has_text = bool(interface.encoder.left_out) and not has_idle_mission(config.id)
            calls, played = random_play(env, interface) if wrappers or has_text else ([], [])
            repeats = not wrappers or same(played, replay(env, calls))
            if wrappers and repeats:
                _refuse_reused_arrays(env, calls, played)
            if has_text:
                _refuse_changing_text(env, interface, played)
            _try_state(env)
            suspects = []
            if any(map(custom_classes, wrappers)):
                suspects += [] if repeats else [OBSERVATION]
                suspects += [] if training or _rewards_repeat(env, calls) else [REWARD]
        for place in suspects:
            _refuse_statistics(make, calls, place)


def _may_alter(wrapper: gym.Env) -> bool:
    return type(wrapper) not in _PASSIVE and package_of(type(wrapper).__module__) != "rlrun"


def _try_state(env: gym.Env) -> None:
    """Save and load the layers that offer it, so that a fault shows now, and not on resuming."""
    if (state := TaskState(env)).has_any:
        env.reset(seed=0)
        try:
            state.load(state.save())
        except RunError as error:
            raise ConfigError("env.id", str(error)) from None


def _refuse_reused_arrays(env: gym.Env, calls: list[TaskCall], played: list[Results]) -> None:
    """Refuse wrappers that act otherwise once each layer hands out copies of its observations."""

    def copy(results: Results) -> None:
        results[OBSERVATION] = deepcopy(results[OBSERVATION])

    with ExitStack() as taps:
        for layer in layers_of(env):
            taps.enter_context(tapped(layer, copy))
        copied = replay(env, calls)
    if copied and not same(played, copied) and same(played, replay(env, calls)):
        raise ConfigError(
            "env.id",
            "the task returns the same array at each step, and a wrapper keeps or alters it, so the agent "
            "would see wrong observations. Return a copy from reset() and step(). To stack frames, "
            "env.history needs no wrapper.",
        )


def _refuse_changing_text(env: gym.Env, interface: Interface, played: list[Results]) -> None:
    observations, deadline = [results[OBSERVATION] for results in played], monotonic() + SECONDS
    observations += [deepcopy(env.reset(seed=seed)[0]) for seed in range(_RESETS) if monotonic() < deadline]
    for path in interface.encoder.left_out:
        with suppress(LookupError):  # Nothing reads the entry, so a task may omit it.
            texts = list(dict.fromkeys(str(reduce(getitem, path, each)) for each in observations))
            if len(texts) > 1:
                space = env.observation_space
                kept = [key for key in space if key != path[0]] if isinstance(space, Mapping) else []
                wrapper = f"{{name: FilterObservation, kwargs: {{filter_keys: {kept}}}}}"
                raise ConfigError(
                    "env.id",
                    f"the observation's entry {'.'.join(map(str, path))} is text that changes "
                    f"({clipped(texts[0], 40)!r}, {clipped(texts[1], 40)!r}), and the network reads no text. "
                    "Add to env.wrappers one that gives it as numbers. If the agent does not need it, add "
                    f"{wrapper if kept and len(path) == 1 else 'one that drops it'}.",
                )


def _custom_wrappers(env: gym.Env) -> list[gym.Env]:
    return [each for each in layers_of(env)[1:] if custom_classes(each)]


def _fed_play(env: gym.Env, calls: list[TaskCall], misleading: int | None = None) -> list[Results]:
    """Replay the calls, and feed the custom wrappers made-up rewards, since real ones may all be 0.

    A play that is `misleading` shows its first observation throughout, and for `REWARD` pays more too.
    """
    first: list[Any] = []
    rewards, fed = cycle((1.0, -0.5, 0.25)), layers_of(_custom_wrappers(env)[0])[-2]

    def feed(results: Results) -> None:
        if misleading is not None:
            first[:] = first or [deepcopy(results[OBSERVATION])]
            results[OBSERVATION] = deepcopy(first[0])
        if len(results) > 2:
            reward = next(rewards) * (3 if misleading == REWARD else 1) + (misleading == REWARD)
            results[REWARD] = np.full(1, reward) if isinstance(fed, VectorEnv) else reward

    with tapped(fed, feed):
        return replay(env, calls)


def _rewards_repeat(env: gym.Env, calls: list[TaskCall]) -> bool:
    first, second = ([results[REWARD:] for results in _fed_play(env, calls)] for _ in range(2))
    return same(first, second)


def _refuse_statistics(make: Make, calls: list[TaskCall], place: int) -> None:
    """Refuse a wrapper whose observations or rewards depend on the values that earlier episodes gave it.

    New copies play the same episodes twice. In one, the first play's values are replaced on their way into
    the wrappers. A counter or a generator is deaf to that, while running statistics are not.
    """
    try:
        real, misled, control = (_second_play(make, calls, place, each) for each in (False, True, False))
    except Exception:  # A simulator may refuse further copies.
        return
    for (name, values), (_, other), (_, again) in zip(real, misled, control, strict=False):
        if same(values, again) and len(other) == len(values) and not same(values, other):
            raise ConfigError("env.wrappers", f"{name} {_STATISTICS[place]}")


def _second_play(
    make: Make, calls: list[TaskCall], place: int, is_misled: bool
) -> list[tuple[str, list[Any]]]:
    """Return the name of each custom wrapper of a new copy, with what it gives under `place`."""
    with closing(env := without_normalizers(make())), ExitStack() as taps:
        if not _fed_play(env, calls, place if is_misled else None):
            return []
        wrappers = _custom_wrappers(env)
        seen = [taps.enter_context(recorded(wrapper)) for wrapper in wrappers]
        _fed_play(env, calls)
    # The first play broke off. What that left in a queue of frames, or in a sum that is paid at an episode's
    # end, is no statistic, and has passed by `start`.
    resets = [index for index, call in enumerate(calls) if call.seed is not None]
    start = max([len(calls) // 4, *(resets[1:2] if place == REWARD else ())])
    return [
        (type(wrapper).__name__, [results[place] for results in own[start:-1] if len(results) > place])
        for wrapper, own in zip(wrappers, seen, strict=True)
    ]


def check_reward_wrappers(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Refuse a wrapper that would put live steps in other units than the recorded steps of a data set."""
    if config.vector and any(wrapper.train_only for wrapper in config.wrappers):
        raise ConfigError(
            "env.wrappers",
            "a train_only wrapper may change the rewards of live play and not those of buffer.dataset, so "
            "the two would teach different values. Remove it, or leave out its train_only and record again.",
        )
    base = make_base(config, code)  # Some simulators start only once in a process.
    evaluated = Counter(map(type, wrappers_of(with_wrappers(base, config, code, training=False))))
    with closing(task := with_wrappers(base, config, code, training=True)):
        wrappers = list(wrappers_of(task))
        added = Counter(map(type, wrappers)) - evaluated
        changer = _reward_changer(task, [each for each in wrappers if type(each) in added], interface)
    if any(isinstance(each, gym.wrappers.NormalizeReward) for each in wrappers):
        name, remedy = "NormalizeReward", "Remove it: agent.normalize_rewards scales both alike."
    elif changer is not None:
        name, remedy = type(changer).__name__, "Remove it, or leave out its train_only and record again."
    else:
        return
    raise ConfigError(
        "env.wrappers",
        f"{name} changes the rewards of live play and not those of buffer.dataset, so the two would teach "
        f"different values. {remedy}",
    )


def _reward_changer(task: gym.Env, suspects: list[gym.Wrapper], interface: Interface) -> gym.Wrapper | None:
    """Return the first of a task's `suspects` that is meant to change rewards, or does so in random play."""
    for wrapper in suspects:
        if isinstance(wrapper, gym.RewardWrapper):
            return wrapper
    if not suspects:
        return None
    with ExitStack() as taps:
        seen = {layer: taps.enter_context(recorded(layer)) for layer in layers_of(task)}
        random_play(task, interface)
    return next((each for each in suspects if _paid(seen[each]) != _paid(seen[each.env])), None)


def _paid(seen: list[Results]) -> list[float]:
    """Return the rewards other than 0, rounded so that a change of their type does not count."""
    rewards = (np.float32(results[REWARD]).item() for results in seen if len(results) > REWARD)
    return [reward for reward in rewards if reward]
