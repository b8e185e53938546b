"""`arena` plays each pair of some players against each other, and rates them."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from ..core.config.loader import GivenConfig, load_sources
from ..core.config.train import MAX_EPISODES
from ..core.errors import InputError
from ..core.measures import count_outcomes
from ..core.seeds import Purpose, episode_seed
from ..core.usercode.trust import trusting
from ..engine.factory.threads import limit_threads
from ..engine.kind import kind_of
from ..envs.two_player import opponents
from ..envs.two_player.kind import MATCH_OPENING, TwoPlayerKind, read_opponent
from ..envs.two_player.matches import play_match, points_of
from ..envs.two_player.player import checked_opening, named_opponent
from ..envs.two_player.ratings import rate
from ..envs.two_player.table import Strategy
from .plan import make_plan

DEFAULT_GAME = "connect4"
"""The preset whose game is played if none of the players is a stored policy."""
MAX_PLAYERS = 100
_KEY = "PLAYER"
_SIDE_BY_SIDE = 100


@dataclass(frozen=True)
class Standing:
    """One player's row in a league table."""

    name: str
    rating: float
    """In Elo points. The players' mean is 0."""
    low: float
    high: float
    """The ends of the rating's 95% confidence interval."""
    wins: int
    draws: int
    losses: int


@dataclass(frozen=True)
class Match:
    """The games of one pair, counted from the side of `player`."""

    player: str
    opponent: str
    wins: int
    draws: int
    losses: int
    cut_games: int = 0
    """How many of them `env.max_steps` ended. They count by the rewards up to there."""


@dataclass(frozen=True)
class League:
    game: str
    games: int
    """How many games each pair played."""
    opening: int
    players: list[Standing]
    """The strongest comes first."""
    matches: list[Match]


def arena(
    players: Sequence[str | Path],
    games: int = 100,
    *,
    opening: int | None = None,
    checkpoint: str = "best",
    seed: int = 0,
    game: GivenConfig | None = None,
    trust: bool = False,
    on_match: Callable[[Match], None] = lambda match: None,
) -> League:
    """Play `games` between each pair of players: runs, policy files, built-in opponents or `file.py:Name`.

    The game is that of the config `game`, or else that of the first stored policy. `trust` allows the
    code that stored players name.
    """
    names, rounds = list(map(str, players)), (games + 1) // 2
    _check(names, games)
    with trusting(trust):
        kind = _game(names, checkpoint, game)
        strategies = [_strategy(kind, name, checkpoint) for name in names]
    opening = MATCH_OPENING if opening is None else checked_opening(kind, opening)
    matches, points = [], {}
    with (
        closing(kind.match_table(min(2 * rounds, _SIDE_BY_SIDE), opening)) as table,
        limit_threads(1, with_torch=True),
    ):
        for pair, (one, other) in enumerate(combinations(range(len(names)), 2)):
            # Each pair has openings of its own, since the intervals take all rounds to be independent.
            seeds = [episode_seed(seed, Purpose.TEST, 1 + pair, each) for each in range(rounds)]
            outcomes, cut = play_match(table, strategies[one], strategies[other], seeds, lambda: None)
            counts = map(int, count_outcomes(outcomes.ravel().tolist()).values())
            points[one, other] = points_of(outcomes)
            matches.append(Match(names[one], names[other], *counts, cut_games=cut))
            on_match(matches[-1])
    ratings, margins = (each.tolist() for each in rate(len(names), points))
    standings = [
        Standing(name, rating, rating - margin, rating + margin, *_record(name, matches))
        for name, rating, margin in zip(names, ratings, margins, strict=True)
    ]
    standings.sort(key=lambda standing: -standing.rating)
    return League(kind.config.env.id, 2 * rounds, opening, standings, matches)


def _check(names: list[str], games: int) -> None:
    if not 2 <= len(names) <= MAX_PLAYERS:
        raise InputError(
            f"an arena needs 2 to {MAX_PLAYERS} players, not {len(names)}. Add one, such as random."
        )
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice. Remove one.")
    if not 1 <= games <= MAX_EPISODES:
        raise InputError(f"games must be between 1 and {MAX_EPISODES:,}, not {games}.")


def _game(names: list[str], checkpoint: str, config: GivenConfig | None) -> TwoPlayerKind:
    if config is None and (path := next(filter(opponents.is_path, names), None)):
        spec = read_opponent(_KEY, path, checkpoint).spec
        source = path
    else:
        source, spec = config, make_plan(load_sources(config or DEFAULT_GAME), may_idle=True).spec
    if not isinstance(kind := kind_of(spec), TwoPlayerKind):
        raise InputError(f"{source} plays {spec.config.env.id}, and an arena needs a two-player game.")
    kind.check_environment()
    return kind


def _strategy(kind: TwoPlayerKind, given: str, checkpoint: str) -> Strategy:
    if opponents.is_path(name := named_opponent(kind, _KEY, given)):
        return kind.stored_strategy(kind.read_opponent(_KEY, name, checkpoint))
    return kind.strategy(_KEY, name)


def _record(name: str, matches: list[Match]) -> list[int]:
    """Return a player's wins, draws and losses over all its matches."""
    own = [(each.wins, each.draws, each.losses) for each in matches if each.player == name]
    own += [(each.losses, each.draws, each.wins) for each in matches if each.opponent == name]
    return np.sum(own, 0).tolist()
