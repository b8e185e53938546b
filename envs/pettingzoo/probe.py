"""Trying a game in copies that are then thrown away: its interface, and whether its copies keep apart."""

import logging
import math
import operator
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from ...core.errors import ConfigError
from ...core.protocols import Envs
from ...core.spaces.actions import JointActions
from ...core.spaces.interface import Interface
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ..gym.probe import PROBE_SEED, after_a_step, interface_of
from ..gym.seeding import likely_generators
from ..two_player.table import Table, play_randomly
from .make import make_game
from .section import GameEnv
from .table import GameTable
from .turns import Turns

log = logging.getLogger(__name__)

_TRIED_PLIES = 60
_CARD_GAMES = "pettingzoo.classic.rlcard_envs."


def probe(config: GameEnv, code: UserCode) -> Interface:
    with (
        global_random.seeded(PROBE_SEED, with_torch=True),
        closing(turns := Turns(make_game(config, code), config)),
    ):
        if (interface := interface_of(turns)).action_codec:  # Negamax values a move as a whole.
            interface = interface.with_codec(JointActions.for_space(turns.action_space))
        found = after_a_step(turns, config.id, interface, code, config.masks is not False)
        return replace(
            found, global_generators=tuple(sorted({*found.global_generators, *likely_generators(turns)}))
        )


def follows_seeds(table: Table) -> bool:
    """Whether the first of a table's two copies plays the same games again from the same seeds."""
    return _plays_alike(table, 1)


def _plays_alike(table: Table, copies: int) -> bool:
    """Whether the first copy plays as it does alone. It stops at a difference, before the game may fail."""
    alone = [*_random_play(table, 1)]
    return all(map(operator.eq, alone, _random_play(table, copies)))


def check_copies(table: GameTable) -> None:
    """Refuse a table's two copies if they disturb each other, and say so if a seed does not repeat a game."""
    if follows_seeds(table):
        keep_apart = _plays_alike(table, 2)
    else:
        log.warning(
            "A seed does not repeat a game, so runs will neither repeat nor resume exactly. "
            "Draw from a generator that reset(seed=...) seeds, and keep nothing across a reset."
        )
        keep_apart = _stands_still(table)
    if not keep_apart:
        remedy = "Make a new game in each call, and keep its state in self, not in the class or the module."
        raise ConfigError("env.id", f"copies of the game share state, which corrupts training. {remedy}")


def _random_play(table: Table, copies: int) -> Iterator[bytes]:
    """Play in some of the two copies, and yield what the first one observes and has been paid."""
    games, ended = np.arange(copies), range(copies)
    for ply in range(_TRIED_PLIES):
        for env in ended:
            table.reset(env, 2 * ply + env)
        yield table.observations[0].tobytes()
        actions = np.full(2, -1)
        actions[games] = play_randomly(table, games)
        ended = [episode.env for episode in table.step(actions)[1]]
        yield table.totals[0].tobytes()


def _stands_still(table: GameTable) -> bool:
    """Whether the second copy shows one position while the first plays. A noisy observation passes."""
    table.reset(1, 0)
    if len(shown := {table.observe_again(1) for _ in range(_TRIED_PLIES)}) > 1:
        return True
    return all(table.observe_again(1) in shown for _ in _random_play(table, 1))


def check_open_hands(table: GameTable) -> None:
    """Refuse self-play on PettingZoo's poker, whose deals recur too seldom for the referee to tell."""
    if any(each.__module__.startswith(_CARD_GAMES) for each in type(table.games[0].game.unwrapped).__mro__):
        raise ConfigError(
            "env.opponent",
            "self-play needs a game in which both players see everything, and this one hides their cards. "
            "Add env.opponent=pool, or a fixed opponent such as env.opponent=random.",
        )


def check_text(table: Table, interface: Interface) -> None:
    """Refuse an observation with text that changes, since the network would play without what it says."""
    for path in interface.encoder.left_out:
        with suppress(LookupError):  # Nothing reads the entry, so a game may omit it.
            texts = {str(reduce(operator.getitem, path, table.as_given(0))) for _ in _random_play(table, 1)}
            if len(texts) > 1:
                raise ConfigError(
                    "env.id",
                    f"the observation's entry {'.'.join(map(str, path))} is text that changes, and the "
                    "network reads no text. Give it as numbers, or leave it out of the observation_space.",
                )


def rehearse(envs: Envs, table: Table, plies: int, games: float = math.inf) -> None:
    """Play at random in `envs`, which are `table` or a seat at it, for up to so many plies or games."""
    everywhere = np.arange(len(table.observations))
    ended, started, played = everywhere.tolist(), 0, 0
    while played < plies and started < games:
        for env in ended:
            envs.reset(env, started, started)
            started += 1
        before = table.plies.sum()
        ended = [episode.env for episode in envs.step(play_randomly(table, everywhere))[1]]
        played += max(table.plies.sum() - before, 1)
