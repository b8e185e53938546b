"""Checksums of a task's attributes, by which a resumed run finds what it did not bring back."""

import inspect
import sys
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from random import Random
from types import SimpleNamespace
from typing import Any
from zlib import crc32

import gymnasium as gym
import numpy as np

from ...core.usercode.scan import is_installed
from .layers import custom_classes, globals_of, layers_of, package_of

_DEPTH, _MOST_VALUES, _MOST_BYTES = 4, 2_000, 1_000_000
"""How much of one attribute is read. A task may hold a whole data set, and each checkpoint pays for this."""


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
    holders += [("", globals_of(cls)) for cls in classes if not _is_library(cls.__module__)]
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
    elif depth and _is_plain_object(value):
        yield from _parts(vars(value), depth)


def _is_plain_object(value: Any) -> bool:
    if isinstance(value, gym.Env) or inspect.isclass(value) or _is_library(type(value).__module__):
        return isinstance(value, SimpleNamespace)
    return hasattr(value, "__dict__")


@lru_cache(1024)
def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return package_of(module) in {*sys.stdlib_module_names, "rlrun"} or bool(
        file and is_installed(Path(file))
    )
