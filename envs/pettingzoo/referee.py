"""Checks, as training games are played, what learning with one network for both seats takes for granted."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from .faults import GameFault
from .turns import Turns

_SITUATIONS = 20_000
_BYTES = 2**23
"""The most memory for the observations that wait for a comparison."""
_LONG_GAME = 1_000
"""The plies after which a game's rewards so far are compared, since it may outlast the run."""
_TRUNCATIONS, _PASSED_TURNS = 5, 20
"""How many of each show that a game, whose turns otherwise alternate, keeps the turn when it truncates."""

_THRESHOLD = 35
"""Without any dependence, a run of evidence reaches this with a probability of about 2 ** -35."""
_PENALTY = 8
"""What a triple against counts, so that only a dependence which holds about nine times in ten adds up."""
_MOST_CAUSES = 4

_MOST_PAYOFFS = 32
_TOLERANCE = 1e-5
_UNDECIDED = {(0, 0), (-1, 0), (0, -1)}
"""A draw that pays nothing, and PettingZoo's forfeit. They fit a contest whatever a result pays."""

_OTHER_OPPONENT = "Add env.opponent=pool, or a fixed opponent such as env.opponent=random."
_HIDDEN_TURN = (
    "the game's observation does not show whose turn it is: from the same observation, the same action {}. "
    "One network plays both seats. In observe(agent), show the position from that player's side, or add "
    "an entry that says which player it is."
)


class Ply(NamedTuple):
    seat: int
    observation: bytes
    """The mover's encoded observation."""
    action: int


class Referee:
    """Raises `GameFault` once a game's plies show that training on them would learn the wrong values."""

    def __init__(self, observation: np.ndarray, is_self_play: bool) -> None:
        self._dtype, self._is_self_play = observation.dtype, is_self_play
        self.payoffs = Payoffs()
        self._moves_by_seat = Dependence(min(_SITUATIONS, _BYTES // (2 * observation.nbytes) + 1))
        self._pay_by_seat, self._rough_pay_by_seat = Dependence(_SITUATIONS), Dependence(_SITUATIONS)
        self._pay_by_reply = Dependence(_SITUATIONS)
        self._paid: set[int] = set()
        """The situations that have paid before."""
        self._turns = Counter[tuple[bool, bool]]()
        """The plies, by whether the game truncated itself and whether the turn passed."""

    def watch(
        self, game: Turns, previous: Ply | None, ply: Ply, lead: float, following: np.ndarray, ended: bool
    ) -> None:
        """Check a ply, which gained the mover `lead` on the other, and led to the observation `following`."""
        situation = hash(ply[1:])
        if ended or game.plies % _LONG_GAME == 0:
            self._check_payoff(game)
        if not ended:
            self._check_move(ply, situation, following)
        if lead:
            self._check_pay(previous, ply, situation, lead > 0)
        if not game.is_terminated:
            self._check_turn(game.is_over, game.mover != ply.seat)

    def _check_payoff(self, game: Turns) -> None:
        self.payoffs.add(game.totals, not game.is_terminated)
        if self._is_self_play and (conflict := self.payoffs.conflict):
            raise GameFault(
                f"self-play needs a zero-sum game, but one game paid its players {conflict[0]}, and another "
                f"{conflict[1]}. {_OTHER_OPPONENT} The agent then learns its own rewards.",
                "env.opponent",
            )

    def _check_move(self, ply: Ply, situation: int, following: np.ndarray) -> None:
        def differ(one: bytes, other: bytes) -> bool:
            """Whether each makes a change that the other lacks. A clock that ticks each round does not."""
            if one == other:
                return False
            start, first, second = (np.frombuffer(each, self._dtype) for each in (ply[1], one, other))
            apart = first != second
            return bool((first != start)[apart].any() and (second != start)[apart].any())

        if self._moves_by_seat.add(situation, ply.seat, following.tobytes(), differ):
            raise GameFault(_HIDDEN_TURN.format("leads elsewhere for each player"))

    def _check_pay(self, previous: Ply | None, ply: Ply, situation: int, gains: bool) -> None:
        depends = self._pay_by_seat.add(situation, ply.seat, gains, ne)
        if self._dtype.kind == "f" and situation not in self._paid:  # Real values may never recur exactly.
            if len(self._paid) >= _SITUATIONS:
                self._paid.clear()
            self._paid.add(situation)
            rough = hash((_rounded(np.frombuffer(ply.observation, self._dtype)).tobytes(), ply.action))
            depends |= self._rough_pay_by_seat.add(rough, ply.seat, gains, ne)
        if depends:
            raise GameFault(_HIDDEN_TURN.format("gains for one player and loses for the other"))
        is_reply = self._is_self_play and previous is not None and previous.seat != ply.seat
        if is_reply and self._pay_by_reply.add(situation, hash(previous), gains, ne):
            raise GameFault(
                "self-play needs a game in which both players see everything, but who gains from a move "
                f"depends on what only the other player saw or did. {_OTHER_OPPONENT}",
                "env.opponent",
            )

    def _check_turn(self, truncates: bool, passes: bool) -> None:
        turns = self._turns
        turns[truncates, passes] += 1
        if not truncates or turns[True, True] or turns[False, False]:
            return
        if turns[True, False] >= _TRUNCATIONS and turns[False, True] >= _PASSED_TURNS:
            raise GameFault(
                "the game passes the turn after every ply but the one that truncates it, so its last "
                "position would be valued for the wrong player. Set agent_selection on that ply too."
            )


def _rounded(values: np.ndarray) -> np.ndarray:
    """Keep whole numbers, and round the others to two binary digits."""
    fractions, exponents = np.frexp(values)
    return np.where(values == np.rint(values), values, np.ldexp(np.trunc(4 * fractions) / 4, exponents))


class Dependence:
    """A sequential sign test of whether an action's effect depends on something that the observation omits.

    It compares triples of plies that share a situation: two with the same hidden cause, and one with another.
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


class Payoff(NamedTuple):
    """Both players' total rewards in one game."""

    first: float
    second: float
    is_truncated: bool

    def __str__(self) -> str:
        return f"{self.first:g} and {self.second:g}"


class Payoffs:
    """Finds whether a game is a contest, in which one player's gain is the other's loss.

    Where the payoffs always have the same sum, the best play for a lead over the other player is also the
    best play for one's own rewards. That is what lets one value serve both players.
    """

    def __init__(self) -> None:
        self._seen: list[Payoff] = []
        self.conflict: tuple[Payoff, Payoff] | None = None
        """Two payoffs that no contest has."""

    def add(self, totals: Sequence[float], is_truncated: bool) -> None:
        if self.conflict or (new := Payoff(totals[0], totals[1], is_truncated)) in self._seen:
            return
        self.conflict = next(((old, new) for old in self._seen if _conflict(old, new)), None)
        if len(self._seen) < _MOST_PAYOFFS:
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
