"""Keeps ale-py's vector environment from clipping rewards, which it does by default, unlike a single game."""

import gymnasium as gym
from gymnasium.vector import VectorEnv

from ..layers import package_of, with_base

CLIPPING = "reward_clipping"


def is_of_ale(make: object) -> bool:
    return isinstance(make, type) and package_of(make.__module__) == "ale_py"


def with_whole_rewards(env: VectorEnv) -> VectorEnv:
    """Return a vector environment in which a registered game clips rewards only if it was told to."""
    game = env.unwrapped
    if not is_of_ale(type(game)) or game.spec is None or CLIPPING in game.spec.kwargs:
        return env
    unclipped = gym.make_vec(game.spec, reward_clipping=False)
    game.close()
    return with_base(env, unclipped)
