"""A tree of sums, for drawing slots in proportion to their priority."""

import numpy as np

from ...core.kernels.jit import kernel
from ...core.kernels.program import Call, Prefix

FAN = 8
"""The number of children of a node. Eight float64 sums fill one cache line."""


@kernel
def _assign(
    sums: np.ndarray, mins: np.ndarray, starts: np.ndarray, slots: np.ndarray, values: np.ndarray
) -> None:
    """Set leaves, and recompute their ancestors from their children, since adding differences would drift.

    Here and in `_descend` the batch moves one level at a time, so that its cache misses overlap.
    """
    for i in range(len(slots)):
        sums[slots[i]] = values[i]
        if len(mins):
            mins[slots[i]] = values[i] if values[i] > 0 else np.inf
    for level in range(1, len(starts)):
        for slot in slots:
            parent = slot >> (3 * level)
            first = starts[level - 1] + parent * FAN
            total = 0.0
            for child in range(FAN):
                total += sums[first + child]
            sums[starts[level] + parent] = total
            if len(mins):
                least = np.inf
                for child in range(FAN):
                    least = min(least, mins[first + child])
                mins[starts[level] + parent] = least


@kernel
def _descend(sums: np.ndarray, starts: np.ndarray, masses: np.ndarray, slots: np.ndarray) -> None:
    """Write to `slots` the leaf in which each cumulative mass falls. This overwrites `masses`."""
    before = np.zeros(FAN)  # Looked up, not branched on: the processor cannot predict a random choice.
    for i in range(len(slots)):
        slots[i] = 0
    for level in range(len(starts) - 2, -1, -1):
        for i in range(len(slots)):
            first = np.uint64(starts[level] + slots[i] * FAN)  # Unsigned indices skip the test for wrapping.
            chosen, running, mass = 0, 0.0, masses[i]
            for child in range(FAN - 1):
                running += sums[first + np.uint64(child)]
                before[child + 1] = running
                chosen += running <= mass
            mass -= before[chosen]
            while sums[first + np.uint64(chosen)] == 0:  # Rounding carried the mass past the last child.
                chosen -= 1
                mass = np.inf
            slots[i], masses[i] = slots[i] * FAN + chosen, mass


@kernel
def _draw(
    sums: np.ndarray,
    mins: np.ndarray,
    starts: np.ndarray,
    replacement: bool,
    randoms: np.ndarray,
    slots: np.ndarray,
    values: np.ndarray,
) -> None:
    root, group = starts[-1], len(slots) if replacement else 1
    for first in range(0, len(slots), group):
        for i in range(first, first + group):
            randoms[i] *= sums[root]
        _descend(sums, starts, randoms[first : first + group], slots[first : first + group])
        for i in range(first, first + group):
            values[i] = sums[slots[i]]
        if not replacement:  # Hide the leaf until the batch is complete.
            randoms[first] = 0.0
            _assign(sums, mins, starts, slots[first : first + 1], randoms[first : first + 1])
    if not replacement:
        _assign(sums, mins, starts, slots, values)


class SumTree:
    """Holds a value for each slot, and their sums. An empty slot has 0.

    All levels of the tree share one array, which starts with the leaves.
    """

    def __init__(self, size: int, with_minimum: bool = False) -> None:
        starts = [0]
        while size > 1 or len(starts) == 1:
            size = -(-size // FAN)
            starts.append(starts[-1] + size * FAN)
        self._starts = np.array(starts)
        self._root = starts[-1]
        padded = np.zeros(self._root + 1 + FAN)
        offset = -padded.ctypes.data % 64 // 8  # Start on a cache line.
        self._sums = padded[offset : offset + self._root + 1]
        self._mins = np.full(self._root + 1 if with_minimum else 0, np.inf)
        self.roots = self._sums[-1:], self._mins[-1:]
        """Views of the total and, in a tree made `with_minimum`, of the smallest value above 0."""

    @property
    def total(self) -> float:
        return self._sums.item(self._root)

    @property
    def leaves(self) -> np.ndarray:
        return self._sums[: self._starts[1]]

    def assign(self, slots: np.ndarray, values: np.ndarray) -> None:
        """Set the values of slots. A slot that is repeated gets its last value."""
        _assign(self._sums, self._mins, self._starts, slots, values)

    def record_assign(self, slots: Prefix, values: np.ndarray) -> Call:
        return Call(_assign, self._sums, self._mins, self._starts, slots, values)

    def record_draw(
        self, randoms: np.ndarray, replacement: bool, slots: np.ndarray, values: np.ndarray
    ) -> Call:
        return Call(_draw, self._sums, self._mins, self._starts, replacement, randoms, slots, values)

    def draw(self, randoms: np.ndarray, replacement: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return a slot and its value for each of `randoms`, which are in [0, 1) and are overwritten."""
        slots, values = np.empty(len(randoms), np.int64), np.empty(len(randoms))
        _draw(self._sums, self._mins, self._starts, replacement, randoms, slots, values)
        return slots, values
