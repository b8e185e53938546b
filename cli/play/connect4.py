"""Connect Four in the terminal."""

import math
from typing import Any, TextIO

from rich.text import Text

from ...envs.connect4.game import Game
from ...envs.connect4.player import Player
from .dialogue import UNDO, Dialogue

_STONES = [(".", "bright_black"), ("X", "bold red"), ("O", "bold yellow")]
"""The mark and the style of an empty cell and of each player's stone. They differ without colour too."""
_WIDTH = 6


class TerminalGame(Dialogue):
    """One game between a person and the agent."""

    def __init__(self, player: Player, stream: TextIO) -> None:
        super().__init__(stream)
        self._player, self._game = player, Game()

    def play(self, person_starts: bool | None) -> dict[str, Any]:
        if person_starts is None:
            person_starts = self._ask_who_starts()
        person = 1 if person_starts else 2
        if person_starts is not None:
            self._console.print(Text.assemble("You are ", _STONES[person], "."))
            while self._offer_undo(person) if self._game.is_over else self._take_turn(person):
                pass
        game = self._game
        results = {person: "you won", 3 - person: "the agent won", None: "a draw"}
        return {
            "result": results[game.winner] if game.is_over else "unfinished",
            "moves": "".join(str(column + 1) for column in game.moves),
        }

    def _take_turn(self, person: int) -> bool:
        """Play the next move, by the agent or the person. Returns False if the person quits."""
        game = self._game
        values = self._player.column_values(game).tolist()
        if game.mover != person:
            game.play(column := values.index(max(values)))
            self._console.print(f"The agent plays {column + 1}, which it values at {_shown(values[column])}.")
        else:
            self._draw(values)
            if not self._ask_for_move():
                return False
        if self._game.is_over:
            self._draw(None)
        return True

    def _offer_undo(self, person: int) -> bool:
        if not self._wants_to_undo_the_end():
            return False
        self._game = Game(self._game.moves[: -2 if self._game.mover == person else -1])
        return True

    def _ask_for_move(self) -> bool:
        while (answer := self._ask("Your move (1-7, u to undo, q to quit):")) is not None:
            if answer in UNDO and len(self._game.moves) >= 2:
                self._game = Game(self._game.moves[:-2])
                return True
            if answer in UNDO:
                self._console.print("You have no move to take back yet.")
            elif answer not in list("1234567"):
                self._console.print("Sorry, I did not get that. Please type a column from 1 to 7, u or q.")
            elif not self._game.legal[int(answer) - 1]:
                self._console.print(f"Column {answer} is full. Please choose another.")
            else:
                self._game.play(int(answer) - 1)
                return True
        return False

    def _draw(self, values: list[float] | None) -> None:
        cells, moves = self._game.cells, self._game.moves
        newest = (cells[:, moves[-1]].nonzero()[0][0], moves[-1]) if moves else None
        lines = [Text()]
        for row, players in enumerate(cells.tolist()):
            lines.append(Text())
            for column, player in enumerate(players):
                mark, style = _STONES[player]
                lines[-1].append((f"[{mark}]" if (row, column) == newest else mark).center(_WIDTH), style)
        lines.append(Text("".join(str(column).center(_WIDTH) for column in range(1, 8)), "bold"))
        if values:
            lines.append(Text())
            for value in values:
                lines[-1].append(_shown(value).center(_WIDTH), "green" if value == max(values) else "")
            lines[-1].append(" the agent's values for you", "dim")
        self._console.print(*lines, Text(), sep="\n")


def _shown(value: float) -> str:
    return "full" if value == -math.inf else f"{min(max(value, -1), 1):+.2f}"
