"""What a task and its wrappers keep from one episode to the next, which a replay does not bring back."""

import json
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.errors import RunError
from ...core.types import State
from ...core.usercode.plain_state import pack, unpack
from .fingerprints import fingerprints
from .layers import layers_of
from .rewards import load_statistics, statistics_of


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
            seen[keeper.name] += 1
            self._keepers[keeper.name + f" {seen[keeper.name]}" * (seen[keeper.name] > 1)] = keeper
        self._at_start: dict[str, str] | None = None
        self._as_made = fingerprints(env)

    @property
    def has_any(self) -> bool:
        return bool(self._keepers)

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
