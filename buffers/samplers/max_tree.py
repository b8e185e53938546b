"""A binary tree of maxima, for finding the slots with the highest scores."""

import numpy as np

from ...core.kernels.jit import kernel

_EMPTY = -1


@kernel
def _update_path(argmax: np.ndarray, scores: np.ndarray, serials: np.ndarray, slot: int, leaf: int) -> None:
    """Set a slot's leaf to the slot itself or to `_EMPTY`, and recompute the nodes above it."""
    node = len(scores) + slot
    argmax[node] = leaf
    while node > 1:
        node //= 2
        left, right = argmax[2 * node], argmax[2 * node + 1]
        if left == _EMPTY or right == _EMPTY:
            argmax[node] = max(left, right)
        elif scores[left] != scores[right]:
            argmax[node] = left if scores[left] > scores[right] else right
        else:
            argmax[node] = left if serials[left] > serials[right] else right


@kernel
def _set(
    argmax: np.ndarray, scores: np.ndarray, serials: np.ndarray, slots: np.ndarray, present: bool
) -> None:
    for slot in slots:
        _update_path(argmax, scores, serials, slot, slot if present else _EMPTY)


@kernel
def _top(argmax: np.ndarray, scores: np.ndarray, serials: np.ndarray, slots: np.ndarray) -> int:
    """Fill `slots` by removing the best one again and again, then put them back. Returns their number."""
    count = 0
    while count < len(slots) and argmax[1] != _EMPTY:
        slots[count] = argmax[1]
        _update_path(argmax, scores, serials, slots[count], _EMPTY)
        count += 1
    _set(argmax, scores, serials, slots[:count], count > 0)
    return count


class MaxTree:
    """Ranks slots by score. In a tie, the slot with the higher serial number comes first."""

    def __init__(self, size: int) -> None:
        self._argmax = np.full(2 * size, _EMPTY, np.int64)
        """The best slot under each node. The root is at 1, and the leaves are the second half."""
        self.scores = np.zeros(size)
        self.serials = np.zeros(size, np.int64)

    def enter(self, slots: np.ndarray, scores: np.ndarray | float, serials: np.ndarray) -> None:
        """Add slots to the ranking."""
        self.scores[slots], self.serials[slots] = scores, serials
        _set(self._argmax, self.scores, self.serials, slots, True)

    def withdraw(self, slots: np.ndarray) -> None:
        """Remove slots from the ranking."""
        _set(self._argmax, self.scores, self.serials, slots, False)

    def top(self, count: int) -> np.ndarray:
        """Return up to `count` slots, the best first, in O(count log size)."""
        slots = np.empty(count, np.int64)
        return slots[: _top(self._argmax, self.scores, self.serials, slots)]

    def entrants(self) -> np.ndarray:
        """Return all the slots that are ranked."""
        return np.flatnonzero(self._argmax[len(self.scores) :] != _EMPTY)
