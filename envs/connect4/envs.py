"""Many games of Connect Four, stepped together as a `Table`."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from gymnasium.spaces import Box

from ...core.measures import count_outcomes
from ...core.spaces.interface import Interface
from ...core.spaces.observations import ObservationCodec
from ...core.types import Episode, Metrics, Spaces, State, Step
from ..two_player.table import Strategy, Table
from . import rules
from .observations import ValueFunction, observe, players_by_cell
from .rules import CELLS, COLUMNS, ONGOING, ROWS, WON
from .section import Connect4Env

_MERIT_DISCOUNT = 0.99
"""The factor by which `merit` discounts a game's result for each of the agent's moves."""
_CELL_PIXELS = 48
_COLOURS = np.array([(30, 70, 170), (245, 245, 245), (220, 50, 50), (245, 205, 40)], np.uint8)
"""The colours of the board, an empty cell, and the first and the second player's stones."""


def probe(config: Connect4Env) -> Interface:
    flat = config.observation == "flat"
    space = Box(-1, 1, (CELLS,), np.int8) if flat else Box(0, 1, (3, ROWS, COLUMNS), np.uint8)
    encoder = ObservationCodec.for_space(space)
    return Interface(Spaces(encoder.shape, encoder.dtype, COLUMNS, masked=True), encoder, 0)


class Connect4Table(Table):
    """Games in which a step is one ply, a win pays 1, and the score is the first player's result.

    A game opens with random plies, whose number lies between the two values of `opening`.
    """

    def __init__(self, spaces: Spaces, count: int, opening: tuple[int, int]) -> None:
        super().__init__(spaces, count)
        self._opening, self._flat = opening, len(spaces.shape) == 1
        self.boards = np.zeros((count, 2), np.int64)
        self._seeds, self._lengths = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.observations, self.masks = observe(self.boards, self._flat), rules.legal(self.boards)

    @property
    def seeds(self) -> np.ndarray:
        return self._seeds

    @property
    def plies(self) -> np.ndarray:
        return np.bitwise_count(self.boards[:, 1]).astype(np.int64)

    @property
    def movers(self) -> np.ndarray:
        return self.plies % 2

    @property
    def totals(self) -> np.ndarray:
        return np.outer(self.scores, [1, -1]) + 0.0  # The sum turns -0 into 0.

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.seeds[env], self._lengths[env], self.scores[env] = seed, 0, 0.0
        rules.open_randomly(self.boards[env], seed, *self._opening)
        self._observe(slice(env, env + 1))

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        outcomes = rules.advance(self.boards, actions)
        rewards, ends, episodes = (outcomes == WON).astype(float), outcomes != ONGOING, []
        self._lengths += actions >= 0
        self._observe(slice(None))
        for env in np.flatnonzero(ends).tolist():
            is_second = self.boards.item(env, 1).bit_count() % 2 == 0
            self.scores[env] = 0.0 - rewards.item(env) if is_second else rewards.item(env)
            episodes.append(Episode(env, self.scores[env], self._lengths.item(env)))
        return Step(self.observations, self.masks, rewards, np.where(ends, 0.0, -1.0), ends), episodes

    def as_given(self, env: int) -> np.ndarray:
        return observe(self.boards[env : env + 1], flat=False)[0]

    def _observe(self, games: slice) -> None:
        assert self.masks is not None
        boards = self.boards[games]
        self.observations[games], self.masks[games] = observe(boards, self._flat), rules.legal(boards)

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        """Count the results. `merit` is their discounted mean, which prefers quick wins and slow losses."""
        merits = (score * _MERIT_DISCOUNT**length for score, length in zip(scores, lengths, strict=True))
        return count_outcomes(scores) | {"merit": fmean(merits)}

    def render(self, env: int) -> tuple[np.ndarray, float]:
        across = np.linspace(-1, 1, _CELL_PIXELS) ** 2
        disc = across + across[:, None] < 0.75
        return _COLOURS[np.kron(1 + players_by_cell(self.boards[env]), disc)], 1.0

    def state(self) -> State:
        return {"boards": self.boards, "seeds": self.seeds, "lengths": self._lengths}

    def restore(self, state: State) -> list[int]:
        self.boards[:], self.seeds[:], self._lengths[:] = state["boards"], state["seeds"], state["lengths"]
        self._observe(slice(None))
        return []


def best_by(values: ValueFunction) -> Strategy:
    """Return the strategy that plays the column of the highest value. The game's seed breaks ties."""

    def choose(table: Table, games: np.ndarray) -> np.ndarray:
        assert isinstance(table, Connect4Table)
        boards = table.boards[games]
        return rules.best_columns(boards, values(boards), table.seeds[games])

    return choose
