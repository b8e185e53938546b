"""Seeding the sources of randomness that a task's `reset(seed=...)` leaves out."""

import inspect
import linecache
import re
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from .layers import custom_classes, globals_of, layers_of, package_of
from .make import make_env
from .section import GymEnv
from .vector.one_copy import OneCopy

_CALLS = {
    "random": re.compile(
        r"^[^#\n]*?(?<![\w.])random\.[a-z]\w*\(|^\s*(from random import [a-z(*]|import random as)",
        re.MULTILINE,
    ),
    "numpy.random": re.compile(r"^[^#\n]*?\b(np|numpy)\.random\.(?!default_rng)[a-z]\w*\(", re.MULTILINE),
}
"""How source code draws from each global generator."""


def named_generators(code: UserCode) -> set[str]:
    """Return the global generators that a user's files call. A short play would miss a rare draw."""
    return _called_in([text for folder in code.stored.values() for text in folder["files"].values()])


def likely_generators(env: gym.Env) -> set[str]:
    """Return the global generators that a task's custom classes may draw from, in whatever package.

    NumPy's always counts, since SciPy, pandas and others draw from it, and swapping it costs little.
    """
    files = [globals_of(cls) for layer in layers_of(env) for cls in custom_classes(layer)]
    modules = [value for names in files for value in names.values() if inspect.ismodule(value)]
    members = [
        each for layer in layers_of(env) for cls in custom_classes(layer) for each in vars(cls).values()
    ]
    # A method knows its source even where that is a notebook's cell, and no file.
    sources = {each.__code__.co_filename for each in members if inspect.isfunction(each)}
    found = _called_in(["".join(linecache.getlines(source)) for source in sources])
    found |= {"torch"} & {package_of(module.__name__) for module in modules}
    return found | {"numpy.random"} if files else found


def _called_in(texts: list[str]) -> set[str]:
    return {name for name, call in _CALLS.items() if any(map(call.findall, texts))}


def make_seeded(
    config: GymEnv, code: UserCode, training: bool, seed: int, generators: tuple[str, ...] = ()
) -> gym.Env:
    """Make a copy whose constructor draws by `seed`, and whose episodes draw from `generators` by theirs."""
    with global_random.constructing(seed):
        env = make_env(config, code, training)
    return with_seeds(env, seed, generators)


def with_seeds(env: gym.Env, seed: int, generators: tuple[str, ...]) -> gym.Env:
    """Seed a new copy's own generators, and give it private states of the global `generators`."""
    task: Any = env.unwrapped
    spaces = [task.action_space, task.observation_space]
    if isinstance(task, OneCopy):
        task = task.task.env.unwrapped
        spaces += [vars(task).get(name) for name in ("action_space", "observation_space")]
    if isinstance(task, SyncVectorEnv):
        for index, copy in enumerate(task.envs):
            with_seeds(copy, seed + 5 * (index + 1), ())
    elif not isinstance(task, AsyncVectorEnv) and getattr(task, "_np_random", True) is None:
        task.np_random = np.random.default_rng(seed)  # Its `reset` may not pass the seed on.
    for offset, space in enumerate(spaces, start=1):
        if getattr(space, "_np_random", True) is None:  # The task may call its `sample`.
            space.seed(seed + offset)
    return _OwnGenerators(env, generators) if generators else env


class _OwnGenerators(gym.Wrapper):
    """Gives a copy global generators of its own, so that its episodes depend on their seed alone."""

    def __init__(self, env: gym.Env, generators: tuple[str, ...]) -> None:
        super().__init__(env)
        self._streams = global_random.OwnStreams(generators)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._streams.seed(seed)
        with self._streams:
            return self.env.reset(seed=seed)

    def step(self, action: Any) -> Any:
        with self._streams:
            return self.env.step(action)
