"""The board of any PettingZoo game in the terminal."""

import numpy as np
from rich.text import Text

from ...envs.pettingzoo.kind import PettingZoo
from ...envs.pettingzoo.text import observation_text, rendered_text
from ...envs.two_player.player import GamePlayer
from .dialogue import Board

_MOST_VALUES = 12


class PettingZooBoard(Board):
    """Shows the game's own text, or else the person's observation. A move is the number of an action."""

    hint, separator = "a number", " "

    def __init__(self, player: GamePlayer) -> None:
        kind = player.kind
        assert isinstance(kind, PettingZoo)
        kind.check_environment()
        self.table = table = kind.table(1, (0, 0), training=False)
        self._player, self._turns, self._interface = player, table.games[0], kind.spec.interface

    def values(self, moves: list[int]) -> np.ndarray:
        return self._player.q_values(self._turns.observation)

    def picture(self, person: int, moves: list[int], values: dict[int, float] | None) -> Text:
        game, totals = self._turns.game, self._turns.totals
        text = rendered_text(self._turns) or observation_text(game.observe(game.possible_agents[person]))
        if values is None:
            caption = f"Your rewards: {totals[person]:g}. The agent's: {totals[1 - person]:g}."
        elif len(values) > _MOST_VALUES:
            caption = f"Your moves: {', '.join(map(self.name, values))}"
        else:
            valued = (f"{self.name(action)} ({self.value_text(value)})" for action, value in values.items())
            caption = f"Your moves, with the agent's values: {', '.join(valued)}"
        return Text(f"\n{text}\n\n{caption}")

    def number(self, action: int) -> str:
        return str(action + self._interface.first_action)

    def refusal(self, answer: str) -> str:
        return "That is not a legal move. Please type one of the numbers above, u or q."

    def name(self, action: int) -> str:
        choices = f" = {self._interface.action(action)}" if self._interface.action_codec else ""
        return f"{self.number(action)}{choices}"
