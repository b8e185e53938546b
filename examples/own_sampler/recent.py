"""A sampler of your own: it draws from the newest transitions only."""

from itertools import islice

import numpy as np

from rlrun.buffers import Clock, Sampler
from rlrun.core.types import State


class Recent(Sampler):
    def __init__(self, window: int = 1000) -> None:
        """`window` comes from `buffer.kwargs`. Keep it above the batch size."""
        self._window = window

    def reset(self, size: int) -> None:
        self._slots: dict[int, None] = {}  # A dict keeps its keys in order of arrival.

    def grow(self, size: int) -> None:
        """A dict grows by itself."""

    def add(self, slots: np.ndarray) -> None:
        self._slots.update(dict.fromkeys(slots.tolist()))

    def remove(self, slots: np.ndarray) -> None:
        for slot in slots.tolist():
            del self._slots[slot]

    def draw(
        self, count: int, replacement: bool, rng: np.random.Generator, clock: Clock
    ) -> tuple[np.ndarray, np.ndarray]:
        newest = np.fromiter(islice(reversed(self._slots), self._window), np.int64)
        return rng.choice(newest, count, replacement), np.ones(count)

    def state(self) -> State:
        return {"slots": np.fromiter(self._slots, np.int64)}

    def load_state(self, state: State) -> None:
        self.add(state["slots"])
