"""The stores that hold a log's observations, and the choice between them."""

import math
from typing import Protocol

import numpy as np

from ..core.types import Spaces, State
from .arrays import dense_observations, resized
from .compressed_frames import CompressedFrames

SMALLEST_FRAME = 84 * 84
"""Observations of at least this many bytes are compressed. Smaller ones go with networks so fast that
decoding would slow training down."""

FEWEST_ROWS = 1000
"""Only a log of at least this many rows is compressed. A shorter one could grow by over 5% on noise."""

ASSUMED_RATIO = 10
"""The ratio by which pictures of bytes are assumed to compress, before any has been seen."""


class Frames(Protocol):
    """Holds an observation for each slot of a log, and returns it bit for bit."""

    def write(self, slots: slice | np.ndarray, observations: np.ndarray, rows: np.ndarray) -> None:
        """Store the observations of the log's next slots, which are already linked in its `rows`."""
        ...

    def take(self, slots: np.ndarray) -> np.ndarray:
        """Return a new array of shape [*slots.shape, *shape]."""
        ...

    def resize(self, size: int) -> None: ...

    def clear(self) -> None: ...

    def state(self, used: int) -> State:
        """Return the store's entries in the state of a log that has `used` rows."""
        ...

    def load_state(self, state: State, rows: np.ndarray) -> None:
        """Load from the state of a log, which has these `rows`."""
        ...


class DenseFrames:
    """Holds the observations as they are, in `array`, which is [slots, *shape]. `resize` replaces it."""

    def __init__(self, spaces: Spaces, size: int) -> None:
        self.array = np.zeros((size, *spaces.shape), spaces.dtype)

    def write(self, slots: slice | np.ndarray, observations: np.ndarray, rows: np.ndarray) -> None:
        self.array[slots] = observations

    def take(self, slots: np.ndarray) -> np.ndarray:
        return self.array.take(slots, 0)

    def resize(self, size: int) -> None:
        self.array = resized(self.array, size)

    def clear(self) -> None:
        pass

    def state(self, used: int) -> State:
        return {"observations": self.array[:used]}

    def load_state(self, state: State, rows: np.ndarray) -> None:
        self.array[: len(rows)] = dense_observations(state, self.array[: len(rows)].shape, self.array.dtype)


def build_frames(spaces: Spaces, size: int) -> Frames:
    return (CompressedFrames if is_compressed(spaces, size) else DenseFrames)(spaces, size)


def is_compressed(spaces: Spaces, size: int) -> bool:
    return _raw_bytes(spaces) >= SMALLEST_FRAME and size >= FEWEST_ROWS


def assumes_compression(spaces: Spaces, size: int) -> bool:
    """Return whether `expected_bytes` counts on compression. Wider numbers are seldom repeated exactly."""
    return is_compressed(spaces, size) and np.dtype(spaces.dtype).itemsize == 1


def expected_bytes(spaces: Spaces, size: int) -> int:
    """Return the memory that one observation is expected to take in a log of `size` rows."""
    return _raw_bytes(spaces) // (ASSUMED_RATIO if assumes_compression(spaces, size) else 1)


def _raw_bytes(spaces: Spaces) -> int:
    return math.prod(spaces.shape) * np.dtype(spaces.dtype).itemsize
