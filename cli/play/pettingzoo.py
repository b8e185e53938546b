"""Any PettingZoo game in the terminal."""

import secrets
from contextlib import closing
from typing import Any, TextIO

import numpy as np

from ...envs.pettingzoo.kind import PettingZoo
from ...envs.pettingzoo.text import observation_text, rendered_text
from ...envs.two_player.player import GamePlayer
from ...envs.two_player.table import outcomes
from .dialogue import UNDO, Dialogue

_RESULTS = {1: "you won", 0: "a draw", -1: "the agent won"}
_MOST_VALUES = 12


class TextGame(Dialogue):
    """One game between a person and the agent. The person types the number of an action."""

    def __init__(self, player: GamePlayer, stream: TextIO) -> None:
        super().__init__(stream)
        kind = player.kind
        assert isinstance(kind, PettingZoo)
        kind.check_environment()
        self._player, self._table = player, kind.table(1, (0, 0), training=False)
        self._turns, self._interface = self._table.games[0], kind.spec.interface
        self._seed = secrets.randbits(31)
        self._moves: list[tuple[int, int]] = []
        """The seat and the action of each ply so far."""
        self._replay([])

    def play(self, person_starts: bool | None) -> dict[str, Any]:
        with closing(self._table):
            if person_starts is None:
                person_starts = self._ask_who_starts()
            person = self._turns.mover if person_starts else 1 - self._turns.mover
            while person_starts is not None and self._go_on(person):
                pass
        outcome = outcomes(self._table, np.array(person)).item()
        return {
            "result": _RESULTS[outcome] if self._is_over else "unfinished",
            "moves": " ".join(str(self._number(action)) for _, action in self._moves),
        }

    def _go_on(self, person: int) -> bool:
        """Play the next ply, or undo one. Returns False once the person leaves."""
        if self._is_over:
            self._draw(person)
            totals = self._turns.totals
            self._console.print(f"Your rewards: {totals[person]:g}. The agent's: {totals[1 - person]:g}.")
            return self._wants_to_undo_the_end() and self._undo(person)
        masks, values = self._table.masks, self._player.q_values(self._turns.observation)
        legal = list(range(len(values))) if masks is None else np.flatnonzero(masks[0]).tolist()
        if self._turns.mover == person:
            self._draw(person)
            self._list_moves(legal, values)
            return self._ask_for_move(person, {str(self._number(action)): action for action in legal})
        best = max(legal, key=values.__getitem__)
        self._console.print(f"The agent plays {self._name(best)}, which it values at {values[best]:+.2f}.")
        self._move(best)
        return True

    def _list_moves(self, legal: list[int], values: np.ndarray) -> None:
        if len(legal) > _MOST_VALUES:
            self._console.print("Your moves:", ", ".join(map(self._name, legal)))
        else:
            valued = (f"{self._name(action)} ({values[action]:+.2f})" for action in legal)
            self._console.print("Your moves, with the agent's values:", ", ".join(valued))

    def _ask_for_move(self, person: int, legal: dict[str, int]) -> bool:
        while (answer := self._ask("Your move (a number, u to undo, q to quit):")) is not None:
            if answer in legal:
                self._move(legal[answer])
                return True
            if answer in UNDO:
                return self._undo(person)
            self._console.print("That is not a legal move. Please type one of the numbers above, u or q.")
        return False

    def _undo(self, person: int) -> bool:
        if own := [ply for ply, (seat, _) in enumerate(self._moves) if seat == person]:
            self._replay(self._moves[: own[-1]])
        else:
            self._console.print("You have no move to take back yet.")
        return True

    def _replay(self, moves: list[tuple[int, int]]) -> None:
        self._table.reset(0, self._seed)
        self._moves, self._is_over = [], False
        for _, action in moves:
            self._move(action)

    def _move(self, action: int) -> None:
        self._moves.append((self._turns.mover, action))
        self._is_over = bool(self._table.step(np.array([action]))[1])

    def _draw(self, person: int) -> None:
        game = self._turns.game
        text = rendered_text(self._turns) or observation_text(game.observe(game.possible_agents[person]))
        self._console.print(f"\n{text}\n")

    def _number(self, action: int) -> int:
        return action + self._interface.first_action

    def _name(self, action: int) -> str:
        choices = f" = {self._interface.action(action)}" if self._interface.joint else ""
        return f"{self._number(action)}{choices}"
