"""A vector environment of one copy as a plain `gymnasium.Env`.

So a vector task is probed, examined, filmed and recorded by the same code as any other.
"""

import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from ....core.errors import ConfigError, RunError
from ..layers import Adapter, layers_of
from ..section import GymEnv
from .ale import CLIPPING, is_of_ale, with_whole_rewards
from .envpool import with_seeded_pool
from .task import VectorTask

COPIES, LIMIT = "num_envs", "max_episode_steps"
"""The keywords under which a vector task takes its number of copies and its time limit."""


class OneCopy(Adapter):
    """Holds a vector environment where a single one is expected. Only one of a single copy can be stepped."""

    def __init__(self, env: VectorEnv) -> None:
        self.adapted = layers_of(env)
        refuse_normalizers(self.adapted)
        try:
            self.task = VectorTask(env)
        except RunError as error:
            raise ConfigError("env.id", str(error)) from None
        self.observation_space, self.action_space = env.single_observation_space, env.single_action_space
        self.metadata, self.render_mode = env.metadata, env.render_mode

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observations, info = self.task.reset(seed)
        return deepcopy(self.task.row(observations, 0)), self.task.row(info, 0)

    def step(self, action: Any) -> Any:
        task, space = self.task, self.action_space
        step = task.step(concatenate(space, [action], create_empty_array(space, 1)))
        terminated, truncated = bool(step.terminated[0]), bool(step.truncated[0])
        if task.mode is AutoresetMode.SAME_STEP and (terminated or truncated):
            observation, info = task.final_observation(step.info, 0), task.final_info(step.info, 0)
        else:
            observation, info = task.row(step.observations, 0), task.row(step.info, 0)
        return deepcopy(observation), float(step.rewards[0]), terminated, truncated, info

    def render(self) -> Any:
        frames = self.task.env.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.task.env.close()


def vector_keywords(make: Callable[..., Any], config: GymEnv) -> dict[str, Any]:
    """Return the keywords that a class or function needs if it gives a vector environment, and else none."""
    try:
        parameters = inspect.signature(make).parameters
    except ValueError:  # Compiled code need not have a signature.
        return {COPIES: 1} if config.vector else {}
    is_required = COPIES in parameters and parameters[COPIES].default is inspect.Parameter.empty
    if not (config.vector or is_required or (inspect.isclass(make) and issubclass(make, VectorEnv))):
        return {}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    keywords: dict[str, Any] = {COPIES: 1} if COPIES in parameters or takes_any else {}
    keywords |= {CLIPPING: False} if is_of_ale(make) else {}
    return keywords | ({LIMIT: config.max_steps} if config.max_steps and LIMIT in parameters else {})


def adapted(env: VectorEnv, name: str, config: GymEnv, kwargs: dict[str, Any]) -> OneCopy:
    """Take over what the class or function `name` gave for `kwargs`, or close and refuse it."""
    try:
        for key in (COPIES, "single_observation_space", "single_action_space"):
            if not hasattr(env, key):
                raise ConfigError("env.id", f"{name} has no {key}, which a VectorEnv sets in __init__.")
        if config.vector and env.num_envs != kwargs.get(COPIES):
            raise ConfigError(
                "env.id",
                f"{name} decides by itself on {COPIES}={env.num_envs}. Give it the parameter {COPIES}, "
                "and make that many copies: training takes env.count of them, and evaluation eval.count.",
            )
        if config.vector and config.max_steps and kwargs.get(LIMIT) != config.max_steps:
            raise ConfigError(
                "env.max_steps",
                f"only a vector environment itself can truncate one of its copies. Give {name} the parameter "
                f"{LIMIT}, which then gets this value, or leave the key out.",
            )
        return OneCopy(with_seeded_pool(with_whole_rewards(env)))
    except BaseException:
        env.close()
        raise


def refuse_normalizers(layers: list[Any]) -> None:
    """Refuse Gymnasium's wrappers with running statistics, around the copies or around each."""
    single, vector = gym.wrappers, gym.wrappers.vector
    for layer in layers:
        if isinstance(layer, single.NormalizeReward | vector.NormalizeReward):
            cause, key = "so no return would be the task's own", "agent.normalize_rewards"
        elif isinstance(layer, single.NormalizeObservation | vector.NormalizeObservation):
            if not layer.update_running_mean:
                continue
            cause, key = "which no policy file holds", "agent.normalize_observations"
        else:
            continue
        raise ConfigError(
            "env.wrappers",
            f"{type(layer).__name__} keeps running statistics in a vector environment, {cause}. Remove it: "
            f"{key}=true does that job.",
        )
