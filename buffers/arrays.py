"""Resizing and converting the arrays that a buffer stores."""

import numpy as np

INT64, FLOAT32 = np.dtype(np.int64), np.dtype(np.float32)
"""For the calls of every step. Given `np.int64` instead, NumPy would look its dtype up each time."""


def resized(array: np.ndarray, size: int) -> np.ndarray:
    """A copy, cut short or padded with zeros. The padding costs no memory until it is written."""
    other = np.zeros((size, *array.shape[1:]), array.dtype)
    other[: len(array)] = array[:size]
    return other


def exactly(values: np.ndarray, dtype: np.dtype, name: str) -> np.ndarray:
    """`values` as `dtype`. Rounding to a shorter float is the only loss allowed."""
    if values.dtype.kind in "biuf":
        with np.errstate(invalid="ignore"):
            converted = values.astype(dtype, copy=False)
        if dtype.kind == "f" or converted is values or np.array_equal(converted, values):
            return converted
    raise ValueError(f"these {values.dtype} values do not fit the buffer's {name}, which is {dtype}.")
