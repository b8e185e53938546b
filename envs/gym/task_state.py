"""What a task and its wrappers keep from one episode to the next, which a replay does not bring back.

Layers that can save it do. Checksums of the attributes tell a resumed run what else it has lost.
"""

import inspect
import json
import sys
from base64 import b64decode, b64encode
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import count, islice
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from ...core.errors import RunError
from ...core.types import State
from ...core.usercode.plain_state import pack, unpack
from ...core.usercode.scan import is_installed
from .layers import custom_classes, globals_of, layers_of, package_of
from .rewards import load_statistics, statistics_of

_DEPTH, _MOST_VALUES, _MOST_BYTES = 4, 2_000, 1_000_000
"""How much of one attribute is read. A task may hold a whole data set, and each checkpoint pays for this."""


class _Keeper(NamedTuple):
    name: str
    state: Callable[[], Any]
    load_state: Callable[[Any], object]


class TaskState:
    """Saves and loads each layer of one copy that has the methods `state` and `load_state`.

    The states are JSON text by the name of their class, so they pass through a worker's pipe, and a later
    step cannot change them.
    """

    def __init__(self, env: gym.Env) -> None:
        self._env, self._keepers, seen = env, dict[str, _Keeper](), Counter[str]()
        for keeper in _keepers_of(env):
            number = seen[keeper.name] = seen[keeper.name] + 1
            self._keepers[f"{keeper.name} {number}" if number > 1 else keeper.name] = keeper
        self._at_start: dict[str, str] | None = None
        self._as_made = fingerprints(env)

    @property
    def has_any(self) -> bool:
        return bool(self._keepers)

    @property
    def saves_vector(self) -> bool:
        """Whether the task is a vector environment that has the two methods itself, beneath any wrappers."""
        vectors = (layer for layer in layers_of(self._env) if isinstance(layer, VectorEnv))
        return any(
            type(each).__name__ in self._keepers for each in vectors if not isinstance(each, VectorWrapper)
        )

    def before_reset(self) -> None:
        """Note the state from which the next episode starts, and from which it can thus be replayed."""
        if self._at_start is None:
            self._at_start = {}
            for name in self._keepers:
                with suppress(Exception):  # The first reset may set what `state` reads.
                    self._at_start[name] = self._text(name)
        elif self._keepers:
            self._at_start = self.save()

    def save(self) -> dict[str, str]:
        return {name: self._text(name) for name in self._keepers}

    def load(self, saved: dict[str, str]) -> None:
        for name, keeper in self._keepers.items():
            if name in saved:  # An edit may have added the methods.
                keeper.load_state(unpack(json.loads(saved[name], object_hook=_as_array)))

    def describe(self) -> State:
        """Return the states at the episode's start and now, and a checksum of each attribute.

        An attribute that is as the constructor left it has 0, since a process id or a port is no state.
        """
        found = fingerprints(self._env)
        changed = {name: 0 if value == self._as_made.get(name) else value for name, value in found.items()}
        return {"start": self._at_start or {}, "now": self.save(), "fingerprints": changed}

    def _text(self, name: str) -> str:
        state = self._keepers[name].state()
        try:
            return json.dumps(pack(state), default=_array_as_json)
        except TypeError as error:
            raise RunError(f"in what {name}.state() returns, {error}.") from error


def _keepers_of(env: gym.Env) -> Iterator[_Keeper]:
    for layer in layers_of(env):
        if isinstance(layer, gym.wrappers.NormalizeReward):
            yield _Keeper("NormalizeReward", partial(statistics_of, layer), partial(load_statistics, layer))
        # The class is asked, since many tasks, CartPole among them, hide the method behind `self.state`.
        state, load_state = (getattr(type(layer), name, None) for name in ("state", "load_state"))
        if callable(state) and callable(load_state):
            yield _Keeper(type(layer).__name__, partial(state, layer), partial(load_state, layer))


def _array_as_json(array: np.ndarray) -> dict[str, Any]:
    return {"$array": [array.dtype.str, array.shape, b64encode(array.tobytes()).decode()]}


def _as_array(value: dict[str, Any]) -> Any:
    if "$array" not in value:
        return value
    dtype, shape, data = value["$array"]
    return np.frombuffer(b64decode(data), dtype).reshape(shape)


def fingerprints(env: gym.Env) -> dict[str, int]:
    """Return a checksum of each attribute of a task's custom layers, their classes and their files."""
    found: dict[str, int] = {}
    for layer in layers_of(env):
        for name, value in _attributes(layer):
            if parts := list(islice(_parts(value, _DEPTH), _MOST_VALUES)):
                found[name] = crc32(b" ".join(parts), found.get(name, 0))
    return found


def _attributes(layer: gym.Env) -> Iterator[tuple[str, Any]]:
    classes = custom_classes(layer)
    holders: list[tuple[str, Any]] = [(f"{type(layer).__name__}.", vars(layer))] if classes else []
    holders += [(f"{cls.__name__}.", vars(cls)) for cls in classes]
    holders += [("", globals_of(cls)) for cls in classes if not is_library(cls.__module__)]
    for prefix, names in holders:
        yield from ((prefix + name, value) for name, value in list(names.items()) if name[:2] != "__")


def _parts(value: Any, depth: int) -> Iterator[bytes]:
    """Yield bytes that tell a value from another. Handles, functions and libraries' objects yield none."""
    if value is None or isinstance(value, int | float | str | np.generic | count):
        yield ascii(value).encode()
    elif isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf" and value.nbytes <= _MOST_BYTES:
            yield b"%d" % crc32(value.tobytes())
    elif isinstance(value, np.random.Generator):
        yield from _parts(value.bit_generator.state, _DEPTH)
    elif isinstance(value, np.random.RandomState):
        yield from _parts(value.get_state(), _DEPTH)
    elif type(value) is Random:
        yield repr(value.getstate()).encode()
    elif isinstance(value, gym.Space):
        yield from _parts(getattr(value, "_np_random", None), depth)
    elif isinstance(value, list | tuple | deque | dict | set):
        yield b"%d" % len(value)
        if depth and not isinstance(value, set):  # A set's order differs between processes.
            for item in list(islice(value.values() if isinstance(value, dict) else value, _MOST_VALUES)):
                yield from _parts(item, depth - 1)
    elif depth and is_plain_object(value):
        yield from _parts(vars(value), depth)


def is_plain_object(value: Any) -> bool:
    if isinstance(value, gym.Env) or inspect.isclass(value) or is_library(type(value).__module__):
        return isinstance(value, SimpleNamespace)
    return hasattr(value, "__dict__")


@lru_cache(1024)
def is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return package_of(module) in {*sys.stdlib_module_names, "rlrun"} or bool(
        file and is_installed(Path(file))
    )
