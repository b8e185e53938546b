"""A trained policy as a player of a two-player game."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.config import fields
from ...core.errors import ConfigError, InputError
from ...core.measures import CUT_GAMES
from ...core.wording import counted
from ...engine.evaluation.episodes import Evaluation
from ...engine.policy import Policy
from ...engine.storage.policy_file import StoredPolicy
from . import opponents
from .kind import TwoPlayerKind

log = logging.getLogger(__name__)


class GamePlayer(Policy):
    """A policy whose evaluation is a match against `env.eval_opponent`."""

    depth = nodes = 0
    """The plies or the positions that the player searches. A subclass that knows the rules may allow some."""

    def __init__(self, stored: StoredPolicy, depth: int = 0, nodes: int = 0) -> None:
        super().__init__(stored)
        if not isinstance(self._kind, TwoPlayerKind):
            raise InputError(f"{self.path} plays {self.config.env.id}, and this needs a two-player game.")
        if depth or nodes:
            flag = "--depth" if depth else "--nodes"
            raise InputError(
                f"{flag} searches Connect Four, and {self.path} plays {self.config.env.id}. Leave it out."
            )
        self.kind = self._kind

    def evaluate(self, episodes: int = 100, seed: int = 0) -> Evaluation:
        games = 2 * self.kind.spaces.actions ** min(self.kind.eval_opening(), 32)
        if opponents.is_path(self.kind.env.eval_opponent) and episodes > games // 2:
            log.warning(  # The openings are drawn independently, so the standard error holds for them.
                "Two policies can play only %d different games from these openings, so some will repeat. "
                "For a wider test, add --opening 4.",
                games,
            )
        return super().evaluate(episodes, seed)

    def describe(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        data, lines = super().describe(evaluation)
        opponent, counts = self.kind.env.eval_opponent, evaluation.summary
        share = (counts["wins"] + counts["draws"] / 2) / len(evaluation.episodes)
        opponent = self.kind.code.original("", opponent) if fields.is_user_code(opponent) else opponent
        results = "{wins:,} won, {draws:,} drawn, {losses:,} lost".format_map(counts)
        lines.append(
            f"Against {opponent}{self._look_ahead_note()}: {results}, for {share:.1%} of the points."
        )
        if cut := counts.get(CUT_GAMES):
            lines.append(describe_cut_games(int(cut)))
        return data | {"opponent": opponent, "depth": self.depth, "nodes": self.nodes}, lines

    def _look_ahead_note(self) -> str:
        return ""


def describe_cut_games(count: int) -> str:
    games = counted(count, "game")
    return f"env.max_steps cut off {games}, whose rewards up to there count. Raise it for whole games."


def in_match(
    stored: StoredPolicy, kind: TwoPlayerKind, opponent: str | None, opening: int | None
) -> StoredPolicy:
    """Return the policy with another `env.eval_opponent` or `env.eval_opening`."""
    config = stored.spec.config
    if opponent is not None:
        name = named_opponent(kind, "--opponent", opponent)
        if opponents.is_path(name):
            name = str(kind.read_opponent("--opponent", name).path.absolute())
        else:
            kind.strategy("--opponent", name)  # Building it refuses an opponent that cannot play.
        config = fields.with_value(config, "env.eval_opponent", name)
    if opening is not None:
        config = fields.with_value(config, "env.eval_opening", checked_opening(kind, opening))
    return stored._replace(spec=replace(stored.spec, config=config))


def named_opponent(kind: TwoPlayerKind, key: str, given: str) -> str:
    """Return a command-line opponent as a config would name it, and add any file to the run's code."""
    try:
        name = opponents.checked_for_evaluation(given)
    except ValueError as error:
        raise ConfigError(key, str(error)) from error
    if not fields.is_user_code(name):
        return name
    kind.code.limits = [Path.cwd()]
    return kind.code.adopt(key, str(Path(name).absolute()))


def checked_opening(kind: TwoPlayerKind, opening: int) -> int:
    if not 0 <= opening <= kind.max_opening:
        raise ConfigError("--opening", f"must be between 0 and {kind.max_opening}, not {opening}.")
    return opening
