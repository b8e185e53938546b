"""Resizing, converting and checking the arrays that a buffer stores."""

import numpy as np

from ..core.types import State

INT64, FLOAT32 = np.dtype(np.int64), np.dtype(np.float32)
"""Dtypes for the calls that are made on every step. NumPy would look up `np.int64` anew each time."""


def resized(array: np.ndarray, size: int) -> np.ndarray:
    """Return a copy with `size` rows, cut or padded with zeros. Padding takes no memory until written."""
    other = np.zeros((size, *array.shape[1:]), array.dtype)
    other[: len(array)] = array[:size]
    return other


def dense_observations(state: State, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return the uncompressed observations of a log's state, or raise `ValueError` if they do not fit."""
    found = state.get("observations")
    if not isinstance(found, np.ndarray) or (found.shape, found.dtype) != (shape, dtype):
        raise ValueError(f"the state is damaged: it needs {dtype} observations of shape {shape}.")
    return found


def exactly(values: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    """Convert `values` to `dtype`, or raise `ValueError` if that loses more than a float's last digits."""
    if values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            converted = values.astype(dtype, copy=False)
        if dtype.kind == "f" or converted is values or np.array_equal(converted, values):
            return converted
    raise ValueError(f"these {values.dtype} values do not fit the buffer's {name}, which is {dtype}.")
