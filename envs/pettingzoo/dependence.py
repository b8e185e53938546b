"""A sequential sign test of whether an action's effect depends on something that the observation omits."""

from collections.abc import Callable, Hashable
from typing import Any

_THRESHOLD = 35
"""Without any dependence, a run of evidence reaches this with a probability of about 2 ** -35."""
_PENALTY = 8
"""What a triple against counts, so that only a dependence which holds about nine times in ten adds up."""
_MOST_CAUSES = 4


class Dependence:
    """Compares triples of plies that share a situation: two with the same hidden cause, and one with another.

    If the cause does not matter, the three effects are exchangeable, so the latest is as likely to match
    the odd one alone as its like alone. The difference goes into Page's CUSUM. Each ply is used once.
    """

    def __init__(self, capacity: int) -> None:
        self._waiting: dict[int, dict[Hashable, Any]] = {}
        self._capacity, self._evidence = capacity, 0

    def add(self, situation: int, cause: Hashable, effect: Any, differ: Callable[[Any, Any], bool]) -> bool:
        """Take in one ply, and return whether the dependence is now beyond doubt."""
        if (effects := self._waiting.get(situation)) is None:
            if len(self._waiting) >= self._capacity:
                self._waiting.clear()
            effects = self._waiting[situation] = {}
        if cause not in effects or len(effects) == 1:
            if len(effects) < _MOST_CAUSES:
                effects[cause] = effect
            return False
        del self._waiting[situation]
        like = effects.pop(cause)
        vote = differ(effect, effects.popitem()[1]) - differ(effect, like)
        self._evidence = max(0, self._evidence + (vote if vote >= 0 else -_PENALTY))
        return self._evidence >= _THRESHOLD
