"""Copies of a PettingZoo game behind the `Table` protocol."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from random import Random
from typing import Any, cast

import gymnasium as gym
import numpy as np

from ...core import global_random
from ...core.config.kinds.game import GameEnv
from ...core.measures import OUTCOME
from ...core.types import Episode, Metrics, Step
from ...core.user_code import UserCode
from ..gym.envs import GymEnvs
from ..gym.seeding import with_seeds
from ..interface import Interface
from ..two_player.table import outcomes, random_legal
from .make import make_game
from .turns import Turns

log = logging.getLogger(__name__)


class GameTable(GymEnvs):
    """PettingZoo games, each of which opens with between `opening[0]` and `opening[1]` random plies."""

    def __init__(self, envs: list[gym.Env], interface: Interface, opening: tuple[int, int]) -> None:
        super().__init__(envs, interface)
        self.games, self._opening = [cast(Turns, env.unwrapped) for env in envs], opening
        self.watches_sums = False
        """Whether to give a notice at the next game whose rewards do not sum to zero."""

    @property
    def seeds(self) -> np.ndarray:
        return np.array(self._seeds)

    @property
    def plies(self) -> np.ndarray:
        return np.array([game.plies for game in self.games])

    @property
    def movers(self) -> np.ndarray:
        return np.array([game.mover for game in self.games])

    @property
    def totals(self) -> np.ndarray:
        return np.array([game.totals for game in self.games])

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        rng = Random(f"opening {seed}")
        plies = rng.randint(*self._opening)
        while played := self._open(env, seed, plies, rng):
            plies = rng.randrange(played)  # The opening ended the game, so try a shorter one.
        self._begin(env, seed)
        self.scores[env] = self.games[env].totals[0]

    def _open(self, env: int, seed: int, plies: int, rng: Random) -> int:
        """Start a game with random plies. Returns how many of them ended it, or 0 if it goes on."""
        super().reset(env, seed)
        for played in range(1, plies + 1):
            mask = None if self.masks is None else self.masks[env]
            if self._act(env, random_legal(rng, self.spaces.actions, mask)):
                return played
        return 0

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        step, episodes = super().step(actions)
        for episode in episodes if self.watches_sums else ():
            self._notice_sum(self.games[episode.env])
        return step, episodes

    def _act(self, env: int, action: int) -> bool:
        game = self.games[env]
        mover, ended = game.mover, super()._act(env, action)
        if game.mover != mover and self._discounts[env]:
            self._discounts[env] = -1.0
        if ended and self._discounts[env] and self.masks is not None and not self.masks[env].any():
            # A truncated game may empty its masks, yet its last position still has a value.
            self.masks[env] = True
        self.scores[env] = game.totals[0]
        return ended

    def _notice_sum(self, game: Turns) -> None:
        if game.unbalanced and self.watches_sums:
            self.watches_sums = False
            log.warning(
                "The game's rewards do not sum to zero: one game paid its players %g and %g. Self-play and "
                "the ratings count a player's lead over the other. Against any other env.opponent, such as "
                "pool, the agent learns its own rewards.",
                *game.unbalanced,
            )

    def as_given(self, env: int) -> Any:
        return self.games[env].observation

    def can_go_on(self, env: int) -> bool:
        return self.games[env].can_go_on

    def measures(self, env: int) -> Metrics:
        return {OUTCOME: outcomes(self, np.array(0)).item(env)}


def make_table(
    config: GameEnv,
    code: UserCode,
    interface: Interface,
    seeds: Sequence[int],
    opening: tuple[int, int],
    render_mode: str | None = None,
) -> GameTable:
    """Make a copy of the game for each of `seeds`, which are those of the copies' constructors."""
    with ExitStack() as on_failure:
        envs = []
        for seed in seeds:
            global_random.seed_all(seed)
            turns = Turns(make_game(config, code, render_mode), config.max_steps)
            on_failure.callback(turns.close)
            envs.append(with_seeds(turns, seed, interface.global_generators))
        on_failure.pop_all()
    return GameTable(envs, interface, opening)
