"""Uniform replay (Lin 1992; Mnih et al. 2015)."""

import numpy as np

from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import Call, Draw, Prefix
from ...core.types import State
from ..arrays import FLOAT32, INT64, resized
from .base import Clock, Sampler


@lean_kernel
def _add(members: np.ndarray, places: np.ndarray, count: int, slots: np.ndarray) -> int:
    for slot in slots:
        members[count], places[slot] = slot, count
        count += 1
    return count


@lean_kernel
def _swap(members: np.ndarray, places: np.ndarray, first: int, second: int) -> None:
    members[first], members[second] = members[second], members[first]
    places[members[first]], places[members[second]] = first, second


@lean_kernel
def _remove(members: np.ndarray, places: np.ndarray, count: int, slots: np.ndarray) -> int:
    """Move `slots` to the end of `members[:count]`, and return how many are left before them."""
    for slot in slots:
        count -= 1
        _swap(members, places, int(places[slot]), count)
    return count


@lean_kernel
def _draw(
    members: np.ndarray,
    places: np.ndarray,
    count: int,
    replacement: bool,
    randoms: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Draw from `members[:count]`. Without replacement, this is a partial Fisher-Yates shuffle."""
    for i in range(len(randoms)):
        place = int(randoms[i] * count)
        slots[i], weights[i] = members[place], 1.0
        if not replacement:
            count -= 1
            _swap(members, places, place, count)


class Uniform(Sampler):
    """Draws every transition with the same probability. Adding, removing and drawing are each O(1)."""

    slot_bytes = 16

    def reset(self, size: int) -> None:
        self._members = np.zeros(size, np.int64)
        self._places = np.zeros(size, np.int64)
        """Where each slot stands in `_members`."""
        self.count = 0

    def grow(self, size: int) -> None:
        self._members, self._places = resized(self._members, size), resized(self._places, size)

    def add(self, slots: np.ndarray) -> None:
        self.count = _add(self._members, self._places, self.count, slots)

    def remove(self, slots: np.ndarray) -> None:
        self.count = _remove(self._members, self._places, self.count, slots)

    def draw(
        self, count: int, replacement: bool, rng: np.random.Generator, clock: Clock
    ) -> tuple[np.ndarray, np.ndarray]:
        slots, weights = np.empty(count, INT64), np.empty(count, FLOAT32)
        _draw(self._members, self._places, self.count, replacement, rng.random(count), slots, weights)
        return slots, weights

    def record_changes(self, count: np.ndarray, removed: Prefix, added: Prefix) -> list[Call]:
        """Record `remove` and `add`. The caller counts the slots, in the variable `count`."""
        arrays, left = (self._members, self._places), np.zeros((), np.int64)
        return [
            Call(_remove, *arrays, count, removed, into=left),
            Call(_add, *arrays, left, added, into=left),
        ]

    def record_draw(
        self,
        count: np.ndarray,
        replacement: bool,
        rng: np.random.Generator,
        clock: Clock,
        slots: np.ndarray,
        weights: np.ndarray,
    ) -> list[Call]:
        randoms = np.zeros(len(slots))
        return [
            Draw(rng, randoms),
            Call(_draw, self._members, self._places, count, replacement, randoms, slots, weights),
        ]

    def __len__(self) -> int:
        return self.count

    @property
    def slots(self) -> np.ndarray:
        """The slots that can be drawn, in no particular order."""
        return self._members[: self.count]

    def state(self) -> State:
        return {"members": self.slots}

    def load_state(self, state: State) -> None:
        Uniform.add(self, np.array(state["members"], np.int64))
