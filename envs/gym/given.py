"""Telling an environment that was handed over in Python from another, since no run holds a copy of it."""

import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha256
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.config.fields import with_value
from ...core.spaces.interface import Interface
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...engine.evaluation.trace import play_checksum
from .envs import GymEnvs
from .layers import layers_of
from .make import make_base, with_wrappers
from .section import GymEnv
from .seeding import with_seeds
from .taps import recorded
from .task_state import TaskState, fingerprints

_SMALLEST_TABLE = 64
"""The fewest values of an array that counts as data. A smaller one is likely to be the task's state."""


class _Played(NamedTuple):
    """The checksums of a copy that has played a few episodes."""

    tables: dict[str, str]
    episodes: str | None
    attributes: dict[str, int]


def given_checksums(config: GymEnv, code: UserCode, interface: Interface) -> dict[str, str]:
    """Return a checksum of each table that the task holds, and of its `episodes` if they follow from seeds.

    Whatever changes as the task is played, or differs between its copies, is left out.
    """
    config = with_value(config, "max_steps", None)
    first, again, other = (_after_play(config, code, interface, seed) for seed in (0, 0, 1))
    found = dict(first.tables.items() & again.tables.items() & other.tables.items())
    if first.episodes and first == again:
        found["episodes"] = first.episodes
    return {f"{config.id}.{name}": found[name] for name in sorted(found)}


def _after_play(config: GymEnv, code: UserCode, interface: Interface, seed: int) -> _Played:
    with global_random.seeded(0, with_torch=True):
        base = make_base(config, code)
        env = with_seeds(with_wrappers(base, config, code, training=False), 0, interface.global_generators)
    # The play is read inside the config's wrappers, so that it tells of the given task alone.
    with closing(GymEnvs([env], interface)) as envs, recorded(base) as seen:
        play_checksum(envs, seed)
        # A task that saves and loads its state may be handed over in any state.
        episodes = None if TaskState(base).has_any else sha256(b"".join(_bytes_of(seen))).hexdigest()
        return _Played(dict(_tables(base)), episodes, fingerprints(base))


def _tables(env: gym.Env) -> Iterator[tuple[str, str]]:
    pandas = sys.modules.get("pandas")
    for layer in layers_of(env):
        for name, value in vars(layer).items():
            if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
                with suppress(TypeError):  # Its cells may be lists.
                    yield name, sha256(pandas.util.hash_pandas_object(value).to_numpy().tobytes()).hexdigest()
            elif isinstance(value, np.ndarray) and value.size >= _SMALLEST_TABLE:
                yield name, sha256(b"".join(_bytes_of(value))).hexdigest()


def _bytes_of(value: Any) -> Iterator[bytes]:
    """Yield the numbers in nested results."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _bytes_of(item)
    elif (array := np.asarray(value)).dtype.kind in "biuf":
        yield array.tobytes()
