"""Refuses demonstrations beside live play whose rewards only training's wrappers change."""

from collections import Counter
from contextlib import ExitStack, closing

import gymnasium as gym
import numpy as np

from ...core.errors import ConfigError
from ...core.spaces.interface import Interface
from ...core.usercode.code import UserCode
from .layers import layers_of, wrappers_of
from .make import make_base, with_wrappers
from .section import GymEnv
from .taps import REWARD, Results, random_play, recorded


def check_reward_wrappers(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Refuse a wrapper that would put the live steps of a batch in other units than its recorded ones."""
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
