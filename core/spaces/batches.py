"""Telling a batch of observations from a single one, and splitting it."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np

from .observations import ObservationCodec


def split_batch(given: Any, encoder: ObservationCodec) -> Sequence[Any] | None:
    """Return the observations in a batch, or None if `given` is no batch.

    A batch is a list of observations, or is shaped as one whose arrays all have a further leading axis.
    """
    paths, shapes = zip(*(part[:2] for part in encoder.layout()), strict=True)
    path, axes = paths[0], len(shapes[0])
    if path and isinstance(given, list | np.ndarray) and _axes_at(given, [0, *path]) == axes:
        return list(given)
    if _axes_at(given, path) != axes + 1:
        return None
    if not path:
        return list(np.asarray(given))
    try:
        columns = [np.asarray(_at(given, path)) for path in paths]
        return [nested(zip(paths, row, strict=True)) for row in zip(*columns, strict=True)]
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"each entry of a batch needs one row for each observation: {error!r}") from error


def _at(value: Any, path: list[Any]) -> Any:
    return reduce(getitem, path, value)


def _axes_at(value: Any, path: list[Any]) -> int | None:
    try:
        return np.ndim(_at(value, path))
    except (LookupError, TypeError, ValueError):
        return None


def nested(entries: Iterable[tuple[list[Any], Any]]) -> dict[Any, Any]:
    """Return mappings that hold each value under its path. One with numbers for keys serves as a tuple."""
    tree: dict[Any, Any] = {}
    for (*outer, last), value in entries:
        branch = tree
        for key in outer:
            branch = branch.setdefault(key, {})
        branch[last] = value
    return tree
