"""Trying a game in copies that are then thrown away: its interface, and whether its copies keep apart."""

import logging
import operator
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from ...core import global_random
from ...core.config.kinds.game import GameEnv
from ...core.errors import ConfigError
from ...core.user_code import UserCode
from ..gym.probe import PROBE_SEED, after_a_step, interface_of
from ..interface import Interface
from ..two_player.table import Table, play_randomly
from .make import make_game
from .turns import Turns

log = logging.getLogger(__name__)

_TRIED_PLIES = 60


def probe(config: GameEnv, code: UserCode) -> Interface:
    global_random.seed_all(PROBE_SEED)
    with closing(Turns(make_game(config, code), config.max_steps)) as turns:
        return after_a_step(turns, config.id, interface_of(turns), code, config.masks)


def check_copies(table: Table) -> None:
    """Refuse a table's two copies if they disturb each other, and say so if a seed does not repeat a game."""
    if (alone := [*_random_play(table, 1)]) != [*_random_play(table, 1)]:
        log.warning(
            "A seed does not repeat a game, so runs will neither repeat nor resume exactly. "
            "Draw from a generator that reset(seed=...) seeds, and keep nothing across a reset."
        )
    elif not all(map(operator.eq, alone, _random_play(table, 2))):
        remedy = "Make a new game in each call, and keep its state in self, not in the class or the module."
        raise ConfigError("env.id", f"copies of the game share state, which corrupts training. {remedy}")


def _random_play(table: Table, copies: int) -> Iterator[bytes]:
    """Play in some of the two copies, and yield what the first one observes."""
    games, ended = np.arange(copies), range(copies)
    for ply in range(_TRIED_PLIES):
        for env in ended:
            table.reset(env, 2 * ply + env)
        yield table.observations[0].tobytes()
        actions = np.full(2, -1)
        actions[games] = play_randomly(table, games)
        ended = [episode.env for episode in table.step(actions)[1]]
