"""Whether a game is a contest, in which one player's gain is the other's loss."""

from collections.abc import Sequence
from typing import NamedTuple

_REMEMBERED = 32
_TOLERANCE = 1e-5
_UNDECIDED = {(0, 0), (-1, 0), (0, -1)}
"""A draw that pays nothing, and PettingZoo's forfeit. They fit a contest whatever a result pays."""


class Payoff(NamedTuple):
    """Both players' total rewards in one game."""

    first: float
    second: float
    is_truncated: bool

    def __str__(self) -> str:
        return f"{self.first:g} and {self.second:g}"


class Payoffs:
    """Compares the payoffs of games.

    Where they always have the same sum, the best play for a lead over the other player is also the best play
    for one's own rewards. That is what lets one value serve both players.
    """

    def __init__(self) -> None:
        self._seen: list[Payoff] = []
        self.conflict: tuple[Payoff, Payoff] | None = None
        """Two payoffs that no contest has."""

    def add(self, totals: Sequence[float], is_truncated: bool) -> None:
        if self.conflict or (new := Payoff(totals[0], totals[1], is_truncated)) in self._seen:
            return
        self.conflict = next(((old, new) for old in self._seen if _conflict(old, new)), None)
        if len(self._seen) < _REMEMBERED:
            self._seen.append(new)


def _conflict(one: Payoff, other: Payoff) -> bool:
    tolerance = _TOLERANCE * max(map(abs, (*one[:2], *other[:2]))) + 1e-9
    gains = one.first - other.first, one.second - other.second
    both_gain, both_lose = min(gains) > tolerance, max(gains) < -tolerance
    if one.is_truncated != other.is_truncated:  # A truncated game may not have paid out its whole sum yet.
        return both_gain if one.is_truncated else both_lose
    if one[:2] in _UNDECIDED or other[:2] in _UNDECIDED:
        return both_gain or both_lose
    return abs(sum(gains)) > tolerance
