"""The board of Connect Four in the terminal."""

import numpy as np
from rich.text import Text

from ...envs.connect4.game import Game
from ...envs.connect4.player import Player
from ...envs.connect4.rules import COLUMNS
from .dialogue import Board

_STONES = [(".", "bright_black"), ("X", "bold red"), ("O", "bold yellow")]
"""The mark and the style of an empty cell and of each player's stone. They differ without colour too."""
_WIDTH = 6


class Connect4Board(Board):
    hint, separator = "1-7", ""

    def __init__(self, player: Player) -> None:
        self._player, self.table = player, player.kind.table(1, (0, 0), training=False)

    def values(self, moves: list[int]) -> np.ndarray:
        return self._player.column_values(Game(moves))

    def picture(self, person: int, moves: list[int], values: dict[int, float] | None) -> Text:
        cells = Game(moves).cells
        newest = (cells[:, moves[-1]].nonzero()[0][0], moves[-1]) if moves else None
        lines = [Text()]
        for row, players in enumerate(cells.tolist()):
            lines.append(Text())
            for column, player in enumerate(players):
                mark, style = _STONES[player]
                lines[-1].append((f"[{mark}]" if (row, column) == newest else mark).center(_WIDTH), style)
        lines.append(Text("".join(self.number(column).center(_WIDTH) for column in range(COLUMNS)), "bold"))
        if values:
            lines.append(Text())
            for value in map(values.get, range(COLUMNS)):
                text = "full" if value is None else self.value_text(value)
                lines[-1].append(text.center(_WIDTH), "green" if value == max(values.values()) else "")
            lines[-1].append(" the agent's values for you", "dim")
        return Text("\n").join([*lines, Text()])

    def number(self, action: int) -> str:
        return str(action + 1)

    def refusal(self, answer: str) -> str:
        if answer in map(self.number, range(COLUMNS)):
            return f"Column {answer} is full. Please choose another."
        return "Sorry, I did not get that. Please type a column from 1 to 7, u or q."

    def greeting(self, person: int) -> Text:
        return Text.assemble("You are ", _STONES[1 + person], ".")

    def value_text(self, value: float) -> str:
        return super().value_text(min(max(value, -1), 1))
