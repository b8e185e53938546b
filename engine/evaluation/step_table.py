"""The table of `rl eval --trace`, which has one row for each step of an evaluation."""

import csv
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.spaces.actions import FactoredActions
from ...core.spaces.interface import Interface
from ...core.spaces.observations import Leaf
from ..storage.files import replacing

log = logging.getLogger(__name__)

MAX_VALUES = 1_024
"""The most values of one array of an observation that get a column each."""


class TracedStep(NamedTuple):
    observation: np.ndarray | None
    """As it is encoded, or None if the table shows no part of it."""
    q_values: np.ndarray
    action: int | list[int]
    reward: float


def shows_observations(interface: Interface) -> bool:
    return any(prod(shape) <= MAX_VALUES for _, shape, *_ in interface.encoder.layout())


def write_steps(path: Path, episodes: Sequence[Sequence[TracedStep]], interface: Interface) -> None:
    """Write the steps of some episodes, with observations and actions as the task has them."""
    header = ["episode", "step", *observation_columns(interface), *_q_columns(interface), "action", "reward"]
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(header)
        for number, steps in enumerate(episodes):
            for time, (step, seen) in enumerate(zip(steps, _observations(steps, interface), strict=True)):
                action = action_text(interface.action(step.action))
                table.writerow([number, time, *seen, *step.q_values, action, step.reward])


def _q_columns(interface: Interface) -> list[str]:
    """Name each Q value for its action, or for the number of its choice and its option, as `q_0=-1.0`."""
    if not isinstance(codec := interface.action_codec, FactoredActions):
        return [f"q_{action_text(interface.action(index))}" for index in range(interface.spaces.actions)]
    values = (value for array in codec.arrays for value in array.values)
    return [f"q_{choice}={next(values)!s}" for choice, size in enumerate(codec.sizes) for _ in range(size)]


def observation_columns(interface: Interface) -> Iterator[str]:
    for path, shape, *_ in interface.encoder.layout():
        name = "_".join(map(str, ["observation", *path]))
        if prod(shape) > MAX_VALUES:
            log.info("--trace leaves out the %s, which has more than %s values.", name, f"{MAX_VALUES:,}")
        else:
            yield from ("_".join(map(str, [name, *index])) for index in np.ndindex(*shape))


def _observations(steps: Sequence[TracedStep], interface: Interface) -> list[list[Any]]:
    encoded = [step.observation for step in steps if step.observation is not None]
    return observation_cells(interface.encoder.decode_parts(np.stack(encoded)) if encoded else (), len(steps))


def observation_cells(parts: Iterable[tuple[Leaf, np.ndarray]], count: int) -> list[list[Any]]:
    """Return a row of cells for each of `count` observations, from the decoded values of their parts."""
    rows: list[list[Any]] = [[] for _ in range(count)]
    for part, values in parts:
        if prod(part.shape) <= MAX_VALUES:
            for row, own in zip(rows, values.view("uint8") if values.dtype == bool else values, strict=True):
                row.extend(np.ravel(own))
    return rows


def action_text(action: Any) -> str:
    """Return a single choice as its number, and several as `[0 2]`."""
    if isinstance(action, Mapping):
        action = list(action.values())
    if isinstance(action, list | tuple) or np.ndim(action):
        return f"[{' '.join(map(action_text, action))}]"
    return str(action)
