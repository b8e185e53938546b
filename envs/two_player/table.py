"""The seam between a two-player game and all that plays it: self-play, opponents and matches."""

from abc import abstractmethod
from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np

from ...core.measures import CUT_GAMES, OUTCOME
from ...core.protocols import Envs
from ...core.types import Metrics


class Table(Envs):
    """Games in which a step is one ply, by whichever player is to move. That is self-play's environment.

    An observation is the mover's, a reward is that of the player who moved, and the discount is -1 if the
    turn passes. A game's score is the first seat's.
    """

    @property
    @abstractmethod
    def seeds(self) -> np.ndarray:
        """Each game's seed, [games]."""

    @property
    @abstractmethod
    def plies(self) -> np.ndarray:
        """The plies that each game has had, its opening included, [games]."""

    @property
    @abstractmethod
    def movers(self) -> np.ndarray:
        """The seat that is to move, 0 or 1, [games]."""

    @property
    @abstractmethod
    def totals(self) -> np.ndarray:
        """Each seat's rewards so far, [games, 2]."""

    @property
    def earned(self) -> np.ndarray:
        """The `totals`, with the rewards of any overtime, [games, 2]."""
        return self.totals

    @abstractmethod
    def as_given(self, env: int) -> Any:
        """Return the mover's observation as the game gives it, before it is encoded."""

    def can_go_on(self, env: int) -> bool:
        """Whether both players of a truncated game can play on. Past its own limit, that is overtime."""
        return False

    def is_cut(self, env: int) -> bool:
        """Whether `env.max_steps` ended a game that would have gone on."""
        return False


Strategy = Callable[[Table, np.ndarray], np.ndarray]
"""Chooses a legal action in each of a table's games whose indices it is given."""


def ply_seed(table: Table, env: int) -> int:
    """Return the seed for whatever is random in a game's next move, so that a strategy needs no state."""
    return (int(table.seeds[env]) * 1_000_003 + int(table.plies[env])) % 2**32


def random_legal(rng: Random, actions: int, mask: np.ndarray | None) -> int:
    return rng.randrange(actions) if mask is None else rng.choice(mask.nonzero()[0].tolist())


def play_randomly(table: Table, games: np.ndarray) -> np.ndarray:
    """The strategy under which every legal action is equally likely."""
    actions, masks = table.spaces.actions, table.masks
    return np.array(
        [
            random_legal(Random(ply_seed(table, env)), actions, None if masks is None else masks[env])
            for env in games.tolist()
        ]
    )


def outcomes(table: Table, seats: np.ndarray) -> np.ndarray:
    """Return 1 for each game in which the given seat has more rewards than the other, -1 for fewer, or 0."""
    first, second = table.totals.T
    leads = np.where(np.isclose(first, second, rtol=1e-9, atol=0), 0, np.sign(first - second)).astype(int)
    return leads * (1 - 2 * seats)


def game_measures(table: Table, seats: np.ndarray, env: int) -> Metrics:
    """Return a finished game's outcome for its entry in `seats`, and whether it was cut."""
    return {OUTCOME: outcomes(table, seats).item(env), **({CUT_GAMES: 1.0} if table.is_cut(env) else {})}
