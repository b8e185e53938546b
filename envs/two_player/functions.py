"""A user's own function as a strategy."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import ConfigError, RunError
from ...core.spaces.interface import Interface
from ...core.usercode import global_random
from .table import Table, ply_seed


class FunctionStrategy:
    """Calls `function(observation, mask)` for each move, and hands it an `rng` if it has that parameter.

    A class is built first, without arguments. Every random draw depends on the game's seed and ply alone.
    """

    def __init__(self, key: str, function: Callable[..., Any], interface: Interface) -> None:
        self._name, self._interface = getattr(function, "__name__", "the opponent"), interface
        self._function: Any = function() if inspect.isclass(function) and _accepts(function) else function
        self._takes_rng = _accepts(self._function, None, None, rng=None)
        if inspect.isclass(self._function) or not (self._takes_rng or _accepts(self._function, None, None)):
            problem = "must be a function of (observation, mask), or of (observation, mask, rng)."
            raise ConfigError(key, f"{self._name} {problem} It returns an action.")
        self._streams = global_random.seeded(0)

    def __call__(self, table: Table, games: np.ndarray) -> np.ndarray:
        return np.array([self._move(table, env) for env in games.tolist()])

    def _move(self, table: Table, env: int) -> int:
        seed, interface = ply_seed(table, env), self._interface
        mask = np.ones(table.spaces.actions, bool) if table.masks is None else table.masks[env]
        rng = {"rng": np.random.default_rng(seed)} if self._takes_rng else {}
        self._streams.seed(seed)
        with self._streams:
            action = self._function(table.as_given(env), mask.copy(), **rng)
        try:
            index = interface.index(action)
        except (ValueError, TypeError):
            raise RunError(
                f"{self._name} returned {action!r}, which is none of the game's actions."
            ) from None
        if not mask[index]:
            raise RunError(f"{self._name} chose the illegal action {action}. Choose where `mask` is true.")
        return index


def _accepts(function: Any, *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except (TypeError, ValueError):
        return False
    return True
