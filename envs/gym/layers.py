"""A task as a stack of layers: the environment and its wrappers, of which some are of well-known packages."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import SyncVectorEnv, VectorEnv, VectorWrapper

from .section import GymEnv
from .suites import SUITES

_KNOWN_WRAPPERS = {"builtins", "typing", "abc", "gymnasium", "pettingzoo", "rlrun"}
_KNOWN_TASKS = _KNOWN_WRAPPERS | {suite.module.partition(".")[0] for suite in SUITES}
"""The packages whose habits are known. A suite's wrappers are not, since MiniGrid's include count bonuses."""


class Adapter(gym.Env):
    """A task that is made of objects with another interface, which count as its innermost layers."""

    adapted: Sequence[Any] = ()


def wrappers_of(env: gym.Env | VectorEnv) -> Iterator[Any]:
    """Yield the wrappers around a task, outermost first."""
    while isinstance(env, gym.Wrapper | VectorWrapper):
        yield env
        env = env.env


def with_base(env: VectorEnv, base: VectorEnv) -> VectorEnv:
    """Put another environment beneath the wrappers of `env`, in place, and return the outermost layer."""
    if not (wrappers := list(wrappers_of(env))):
        return base
    wrappers[-1].env = base
    return env


def layers_of(env: gym.Env | VectorEnv) -> list[Any]:
    """Return a task and the wrappers around it, innermost first. Of several copies, the first counts."""
    layers = [env, *(wrapper.env for wrapper in wrappers_of(env))][::-1]
    if isinstance(layers[0], SyncVectorEnv):
        return [*layers_of(layers[0].envs[0]), *layers]
    return [*layers[0].adapted, *layers] if isinstance(layers[0], Adapter) else layers


def adapting_normalizer(env: gym.Env) -> gym.Wrapper | None:
    """Return a task's `NormalizeObservation`, unless it has none or its statistics are frozen.

    It may also lie around an environment that the task holds as an attribute.
    """
    held = [each for each in vars(env.unwrapped).values() if isinstance(each, gym.Wrapper)]
    wrappers = [wrapper for each in (env, *held) for wrapper in wrappers_of(each)]
    found = (each for each in wrappers if isinstance(each, gym.wrappers.NormalizeObservation))
    return next((each for each in found if each.update_running_mean), None)


def custom_classes(layer: gym.Env) -> list[type]:
    """Return those of a layer's class and its bases that come from no package whose habits are known."""
    known = _KNOWN_WRAPPERS if isinstance(layer, gym.Wrapper | VectorWrapper) else _KNOWN_TASKS
    return [cls for cls in type(layer).__mro__ if package_of(cls.__module__) not in known]


def globals_of(cls: type) -> dict[str, Any]:
    """Return the global names of a class's file, which `sys.modules` need not hold."""
    methods = (value for value in vars(cls).values() if inspect.isfunction(value))
    own = (each for each in methods if each.__globals__.get("__name__") == cls.__module__)
    return next((each.__globals__ for each in own), {})


def package_of(source: str | EnvSpec) -> str:
    """Return the top-level package of a module, or of a registered task's entry point."""
    if isinstance(source, EnvSpec):
        source = str(getattr(source.entry_point, "__module__", source.entry_point))
    return re.split("[.:]", source)[0]


def is_known_to_repeat(config: GymEnv) -> bool:
    """Whether a task's episodes are known, without a trial, to follow from their seeds."""
    spec = gym.registry.get(config.id)
    is_known = config.id.startswith(("MinAtar/", "MiniGrid-")) or (spec and package_of(spec) == "gymnasium")
    is_known = is_known and None not in config.kwargs.values()  # FrozenLake then draws a map of its own.
    return bool(is_known) and all(
        each.name.isidentifier() and each.name != "NormalizeObservation" for each in config.wrappers
    )
