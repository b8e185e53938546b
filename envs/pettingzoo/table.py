"""Copies of a PettingZoo game as a `Table`."""

from collections.abc import Sequence
from contextlib import ExitStack
from random import Random
from typing import Any, cast

import gymnasium as gym
import numpy as np

from ...core.spaces.interface import Interface
from ...core.types import Metrics
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...core.wording import clipped
from ..gym.envs import GymEnvs
from ..gym.seeding import with_seeds
from ..two_player.table import Table, game_measures, random_legal
from .faults import GameFault
from .make import make_game
from .referee import Ply, Referee
from .section import GameEnv
from .turns import Turns

_TIME_LIMITS = (
    "If its limit is one of its rules, set `terminations` there, in place of `truncations`. "
    "If not, remove the limit, and set env.max_steps."
)


class GameTable(GymEnvs, Table):
    """PettingZoo games, each of which opens with between `opening[0]` and `opening[1]` random plies."""

    def __init__(self, envs: list[gym.Env], interface: Interface, opening: tuple[int, int]) -> None:
        super().__init__(envs, interface)
        self.games, self._opening = [cast(Turns, env.unwrapped) for env in envs], opening
        self.referee: Referee | None = None
        """Checks the plies of games that are learned from."""
        self._latest: list[Ply | None] = [None] * len(envs)
        self._lacks_mask = [False] * len(envs)
        """Whether each game's latest truncation left no legal action."""

    def call_referee(self, is_self_play: bool, heeds_masks: bool = False) -> Referee:
        self.referee, self._heeds_masks = Referee(self.observations[0], is_self_play), heeds_masks
        return self.referee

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

    @property
    def earned(self) -> np.ndarray:
        return np.array([game.earned for game in self.games])

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        rng = Random(f"opening {seed}")
        plies = rng.randint(*self._opening)
        while played := self._open(env, seed, plies, rng):
            plies = rng.randrange(played)  # The opening ended the game, so try a shorter one.
        self._begin(env, seed)
        self.scores[env], self._latest[env] = self.games[env].totals[0], None

    def _open(self, env: int, seed: int, plies: int, rng: Random) -> int:
        """Start a game with random plies. Returns how many of them ended it, or 0 if it goes on."""
        super().reset(env, seed)
        for played in range(1, plies + 1):
            mask = None if self.masks is None else self.masks[env]
            if self._play(env, random_legal(rng, self.spaces.actions, mask)):
                return played
        return 0

    def _act(self, env: int, action: int) -> bool:
        if self.games[env].is_over:
            return self._act_in_overtime(env, action)
        if not self.referee:
            return self._play(env, action)
        game, previous = self.games[env], self._latest[env]
        ply = self._latest[env] = Ply(game.mover, self.observations[env].tobytes(), action)
        was_masked = self.masks is not None and b"\0" in self.masks[env].tobytes()
        ended = self._play(env, action)
        self.referee.watch(game, previous, ply, self._rewards[env], self.observations[env], ended)
        if ended and was_masked and self._lacks_mask[env]:
            raise GameFault(
                "the game leaves no legal action when it is truncated, so its last position has no value. "
                f"{_TIME_LIMITS}"
            )
        return ended

    def _play(self, env: int, action: int) -> bool:
        game = self.games[env]
        mover, ended = game.mover, super()._act(env, action)
        if game.mover != mover and self._discounts[env]:
            self._discounts[env] = -1.0
        if ended and self.masks is not None:
            self._lacks_mask[env] = not (game.is_terminated or self.masks[env].any())
            if self._lacks_mask[env]:  # That serves a game which had ruled nothing out.
                self.masks[env] = True
        self.scores[env] = game.totals[0]
        return ended

    def _act_in_overtime(self, env: int, action: int) -> bool:
        try:
            return self._play(env, action)
        except Exception as error:
            if self.referee:
                raise GameFault(
                    "the game truncates itself on the opponent's turn, and cannot take the reply that the "
                    f"agent's last move is valued by ({type(error).__name__}: {clipped(str(error), 200)}). "
                    f"{_TIME_LIMITS}"
                ) from None
        self._rewards[env], self._discounts[env], self._ends[env] = 0.0, 0.0, True  # Its result stands.
        return True

    def as_given(self, env: int) -> Any:
        return self.games[env].observation

    def observe_again(self, env: int) -> bytes:
        """Ask a game for its mover's observation anew, and return it encoded."""
        game = self.games[env].game
        return self._encode(game.observe(game.possible_agents[self.games[env].mover])).tobytes()

    def can_go_on(self, env: int) -> bool:
        return self.games[env].has_both_players

    def is_cut(self, env: int) -> bool:
        return self.games[env].is_cut

    def measures(self, env: int) -> Metrics:
        return game_measures(self, np.array(0), env)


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
            with global_random.constructing(seed):
                turns = Turns(make_game(config, code, render_mode), config)
            on_failure.callback(turns.close)
            envs.append(with_seeds(turns, seed, interface.global_generators))
        on_failure.pop_all()
    return GameTable(envs, interface, opening)
