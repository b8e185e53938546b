"""A game between a person and the agent, in the terminal."""

import secrets
import sys
from abc import ABC, abstractmethod
from contextlib import closing
from typing import Any, TextIO

import numpy as np
from rich.console import Console
from rich.text import Text

from ...envs.two_player.table import Table, outcomes

_QUIT, _UNDO = ("q", "quit", "exit"), ("u", "undo")
_RESULTS = {1: "you won", 0: "a draw", -1: "the agent won"}


class Board(ABC):
    """How one kind of game looks in the terminal. `table` holds the one game that is played."""

    table: Table
    hint: str
    """What the prompt says that a move is."""
    separator: str
    """What stands between the moves in the record of a game."""

    @abstractmethod
    def values(self, moves: list[int]) -> np.ndarray:
        """Return the agent's value of each action for the mover. `moves` are the actions so far."""

    @abstractmethod
    def picture(self, person: int, moves: list[int], values: dict[int, float] | None) -> Text:
        """Draw the game for the seat `person`, with the legal actions' `values`, or None once it is over."""

    @abstractmethod
    def number(self, action: int) -> str:
        """Return what a person types for an action."""

    @abstractmethod
    def refusal(self, answer: str) -> str:
        """Return the reply to an answer that is no legal move."""

    def greeting(self, person: int) -> Text | None:
        return None

    def name(self, action: int) -> str:
        return self.number(action)

    def value_text(self, value: float) -> str:
        return f"{value:+.2f}"


class Dialogue:
    """One game against a person, who answers on stdin."""

    def __init__(self, board: Board, stream: TextIO) -> None:
        self._board, self._table = board, board.table
        self._console = Console(file=stream, highlight=False, markup=False, emoji=False, soft_wrap=True)
        self._seed = secrets.randbits(31)
        self._moves: list[int] = []
        self._movers: list[int] = []
        self._replay([])

    def play(self, person_starts: bool | None) -> dict[str, Any]:
        with closing(self._table):
            if person_starts is None:
                person_starts = self._ask_who_starts()
            person = self._mover if person_starts else 1 - self._mover
            if person_starts is not None and (greeting := self._board.greeting(person)):
                self._console.print(greeting)
            while person_starts is not None and self._go_on(person):
                pass
        outcome = outcomes(self._table, np.array(person)).item()
        return {
            "result": _RESULTS[outcome] if self._is_over else "unfinished",
            "moves": self._board.separator.join(map(self._board.number, self._moves)),
        }

    @property
    def _mover(self) -> int:
        return self._table.movers.item(0)

    def _go_on(self, person: int) -> bool:
        """Play the next ply, or undo some. Return False once the person leaves."""
        board = self._board
        if self._is_over:
            self._console.print(board.picture(person, self._moves, None))
            if self._ask("The game is over. Type u to undo, or press Enter to leave:") not in _UNDO:
                return False
            self._undo(person)
            return True
        masks, values = self._table.masks, board.values(self._moves).tolist()
        legal = {action: value for action, value in enumerate(values) if masks is None or masks[0, action]}
        if self._mover == person:
            self._console.print(board.picture(person, self._moves, legal))
            return self._ask_for_move(person, {board.number(action): action for action in legal})
        best = max(legal, key=legal.__getitem__)
        value = board.value_text(legal[best])
        self._console.print(f"The agent plays {board.name(best)}, which it values at {value}.")
        self._move(best)
        return True

    def _ask_who_starts(self) -> bool | None:
        while (answer := self._ask("Would you like to start? [Y/n]")) is not None:
            if answer in ("", "y", "yes", "n", "no"):
                return not answer.startswith("n")
            self._console.print("Please type y or n, or q to quit.")
        return None

    def _ask_for_move(self, person: int, legal: dict[str, int]) -> bool:
        while (answer := self._ask(f"Your move ({self._board.hint}, u to undo, q to quit):")) is not None:
            if answer in legal:
                self._move(legal[answer])
                return True
            if answer not in _UNDO:
                self._console.print(self._board.refusal(answer))
            elif self._undo(person):
                return True
        return False

    def _ask(self, prompt: str) -> str | None:
        """Return the person's answer in lower case, or None if they quit."""
        self._console.print(prompt, end=" ")
        line = sys.stdin.readline()
        if not line or not sys.stdin.isatty():
            self._console.print()
        return None if not line or line.strip().lower() in _QUIT else line.strip().lower()

    def _undo(self, person: int) -> bool:
        """Go back to before the person's last move. Return False if they have made none."""
        if own := [ply for ply, seat in enumerate(self._movers) if seat == person]:
            self._replay(self._moves[: own[-1]])
        else:
            self._console.print("You have no move to take back yet.")
        return bool(own)

    def _replay(self, moves: list[int]) -> None:
        self._table.reset(0, self._seed)
        self._moves, self._movers, self._is_over = [], [], False
        for action in moves:
            self._move(action)

    def _move(self, action: int) -> None:
        self._moves.append(action)
        self._movers.append(self._mover)
        self._is_over = bool(self._table.step(np.array([action]))[1])
