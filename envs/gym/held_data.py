"""Finding the tables of data that a task holds or reads, and a checksum of each."""

import dis
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from types import FunctionType
from typing import Any

import gymnasium as gym
import numpy as np

from .layers import custom_classes, layers_of
from .task_state import is_library, is_plain_object

_SMALLEST_TABLE = 64
"""The fewest values of an array or a list that counts as data. A smaller one is likely to be state."""
_DEPTH = 4


def table_checksums(env: gym.Env) -> dict[str, str]:
    """Return a checksum of each table among a task's attributes, and the globals that its methods read."""
    held: dict[str, Any] = {}
    for layer in layers_of(env):
        for cls in reversed(custom_classes(layer)):
            held |= {name: value for name, value in vars(cls).items() if not name.startswith("__")}
        held |= vars(layer)
    seen: set[int] = set()
    return dict(table for name, value in held.items() for table in _tables(name, value, _DEPTH, seen))


def _tables(name: str, value: Any, depth: int, seen: set[int]) -> Iterator[tuple[str, str]]:
    if id(value) in seen:
        return
    if _is_frame(value) or (isinstance(value, np.ndarray) and value.size >= _SMALLEST_TABLE):
        yield name, checksum(value)
    elif isinstance(value, dict | list | tuple) and len(value) >= _SMALLEST_TABLE:
        # Only equal names are compared, so a log that training has lengthened does not pass for other data.
        yield f"{name}[:{len(value)}]", checksum(value)
    elif depth and (parts := _parts(name, value)):
        seen.add(id(value))
        for own, part in parts.items():
            yield from _tables(own, part, depth - 1, seen)


def _parts(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {f"{name}[{key}]": item for key, item in items if isinstance(key, str | int)}
    if inspect.isfunction(value):
        return {} if is_library(value.__module__ or "") else _read_by(value)
    return {f"{name}.{key}": item for key, item in vars(value).items()} if is_plain_object(value) else {}


def _read_by(function: FunctionType) -> dict[str, Any]:
    """Return what a function takes from around it, such as the DataFrame of a notebook's earlier cell."""
    names = (each.argval for each in dis.get_instructions(function) if each.opname == "LOAD_GLOBAL")
    found = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            found[name] = cell.cell_contents
    return found


def _is_frame(value: Any, libraries: tuple[str, ...] = ("pandas", "polars")) -> bool:
    modules = filter(None, map(sys.modules.get, libraries))
    return any(isinstance(value, module.DataFrame | module.Series) for module in modules)


def checksum(value: Any) -> str:
    """Return a checksum of the numbers in nested containers, arrays and frames."""
    digest = sha256()
    for array in _arrays(value, 2 * _DEPTH):
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _arrays(value: Any, depth: int) -> Iterator[np.ndarray]:
    if _is_frame(value, ("pandas",)):
        with suppress(TypeError):  # Its cells may be lists.
            yield sys.modules["pandas"].util.hash_pandas_object(value).to_numpy()
    elif _is_frame(value):
        yield from _arrays(value.to_numpy(), depth)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        yield from _arrays(value.tolist(), depth)
    elif isinstance(value, np.ndarray | np.generic | int | float):
        if (array := np.asarray(value)).dtype.kind in "biuf":
            yield array
    elif depth and isinstance(value, dict | list | tuple):
        items = list(value.values()) if isinstance(value, dict) else value
        if set(map(type, items)) <= {int, float}:  # That is far quicker than one by one.
            yield np.array(items, np.float64)
        else:
            for item in items:
                yield from _arrays(item, depth - 1)
