"""Refuses demonstrations beside live play whose rewards only training's wrappers change."""

from collections import Counter
from contextlib import closing
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.config.kinds.gym import GymEnv
from ...core.errors import ConfigError
from ...core.user_code import UserCode
from ..gym.envs import GymEnvs
from ..gym.make import make_base, with_wrappers, wrappers_of
from ..interface import Interface

_TRIAL_STEPS = 200


class _Tap(gym.Wrapper):
    """Notes the rewards that pass between two wrappers."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.rewards: list[float] = []

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.rewards.append(float(np.asarray(result[1]).item()))
        return result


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
    task, taps = gym.Wrapper(task), {}
    for outer in list(wrappers_of(task)):
        outer.env = taps[outer] = _Tap(outer.env)
    envs, rng, has_ended = GymEnvs([task], interface), np.random.default_rng(0), True
    for seed in range(_TRIAL_STEPS):
        if has_ended:
            envs.reset(0, seed)
        legal = np.arange(envs.spaces.actions) if envs.masks is None else np.flatnonzero(envs.masks[0])
        has_ended = envs.step(rng.choice(legal, 1))[1]
    pairs = pairwise(taps.items())
    return next(
        (
            each
            for (_, left), (each, entered) in pairs
            if each in suspects and left.rewards != entered.rewards
        ),
        None,
    )
