"""A match between two strategies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .table import Strategy, Table, outcomes


class Played(NamedTuple):
    outcomes: np.ndarray
    """[rounds, 2]: 1 for a win, 0 for a draw and -1 for a loss."""
    cut_games: int


def play_match(
    table: Table, one: Strategy, other: Strategy, seeds: Sequence[int], on_ply: Callable[[], None]
) -> Played:
    """Play a round for each seed: two games from the same opening, with `one` in either seat."""
    games, size, found = [(seed, seat) for seed in seeds for seat in (0, 1)], len(table.observations), []
    cut_games = 0
    for first in range(0, len(games), size):
        seats, running = np.zeros(size, np.int64), np.zeros(size, bool)
        for env, (seed, seat) in enumerate(games[first : first + size]):
            table.reset(env, seed)
            seats[env], running[env] = seat, True
        while running.any():
            on_ply()
            actions, is_own = np.full(size, -1), table.movers == seats
            for strategy, turns in ((one, is_own), (other, ~is_own)):
                if len(which := np.flatnonzero(running & turns)):
                    actions[which] = strategy(table, which)
            running &= ~table.step(actions)[0].ends
        found += outcomes(table, seats).tolist()
        cut_games += sum(map(table.is_cut, range(min(size, len(games) - first))))
    return Played(np.reshape(found[: len(games)], (-1, 2)), cut_games)


def points_of(outcomes: np.ndarray) -> np.ndarray:
    """Return the share of each round's points that the outcomes [rounds, 2] earn. A draw earns half."""
    return (outcomes.mean(1) + 1) / 2
