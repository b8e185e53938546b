"""Checks, as training games are played, what learning with one network for both seats takes for granted."""

from collections import Counter
from operator import ne
from typing import NamedTuple

import numpy as np

from .dependence import Dependence
from .faults import GameFault
from .payoffs import Payoffs
from .turns import Turns

_SITUATIONS = 20_000
_BYTES = 2**23
"""The most memory for the observations that wait for a comparison."""
_LONG_GAME = 1_000
"""The plies after which a game's rewards so far are compared, since it may outlast the run."""
_TRUNCATIONS, _PASSED_TURNS = 5, 20
"""How many of each show that a game, whose turns otherwise alternate, keeps the turn when it truncates."""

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
