"""A trained policy as a Connect Four player: in matches, and on test positions."""

import logging
from dataclasses import dataclass, replace
from os.path import isdir
from pathlib import Path
from typing import Any

import numpy as np

from ....core.config import fields
from ....core.config.kinds.connect4 import opponents
from ....core.config.kinds.connect4.section import MAX_OPENING, Connect4Env
from ....core.config.loader import Overrides
from ....core.errors import ConfigError, InputError
from ....envs.connect4 import observations
from ....envs.connect4.game import Game
from ....envs.connect4.lookahead import MAX_DEPTH, look_ahead
from ....envs.connect4.positions import read_positions
from ...evaluation import Evaluation
from ...policies.conditions import under_conditions
from ...policies.policy import Policy
from ...run_dir.policy_file import StoredPolicy, read_policy
from .kind import check_game, read_opponent

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Accuracy:
    """The share of moves that keep a position's result under perfect play."""

    accuracy: float
    positions: int
    by_file: dict[str, float]


class Player(Policy):
    """A policy that looks `depth` plies ahead, with the network's values at the leaves.

    At a depth of 0, it plays by the network alone.
    """

    def __init__(self, stored: StoredPolicy, depth: int = 0) -> None:
        super().__init__(stored)
        check_game(stored)
        if not 0 <= depth <= MAX_DEPTH:
            raise InputError(f"the depth must be between 0 and {MAX_DEPTH}, not {depth}.")
        self.depth, self._flat = depth, len(stored.setup.interface.spaces.shape) == 1

    def values(self, boards: np.ndarray) -> np.ndarray:
        """Return the columns' values [games, 7]. A full column has -inf, and a proven result exceeds 1."""
        return look_ahead(
            lambda leaves: self._network.q_values(observations.observe(leaves, self._flat)),
            boards,
            self.depth,
        )

    def _values(self, stacks: np.ndarray, **recurrent: np.ndarray) -> np.ndarray:
        if not self.depth:
            return super()._values(stacks)
        values = self.values(observations.boards_of(stacks))
        return values.clip(min=-2.0 * MAX_DEPTH)  # Finite like the network's, yet below any proven loss.

    def column_values(self, game: Game) -> np.ndarray:
        """Return the seven columns' values for the side to move."""
        with self._one_thread():
            return self.values(game.boards)[0]

    def evaluate(self, episodes: int = 100, seed: int = 0) -> Evaluation:
        env = self.config.env
        assert isinstance(env, Connect4Env)
        if opponents.is_path(env.eval_opponent) and episodes > (games := 2 * 7**env.eval_opening) // 2:
            log.warning(
                "Two policies can play only %d different games from these openings, so some will repeat, "
                "and the standard error is too small. Add --opening 4.",
                games,
            )
        return super().evaluate(episodes, seed)

    def describe(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        data, lines = super().describe(evaluation)
        assert isinstance(self.config.env, Connect4Env)
        opponent, share = self.config.env.eval_opponent, (evaluation.mean_return + 1) / 2
        results = "{wins:,} won, {draws:,} drawn, {losses:,} lost".format_map(evaluation.summary)
        lines.append(f"Against {opponent}, at depth {self.depth}: {results}, for {share:.1%} of the points.")
        return data | {"opponent": opponent, "depth": self.depth}, lines

    def accuracy(self, *paths: str | Path) -> Accuracy:
        """Score its moves on files of solved positions. A folder stands for its .txt and .csv files."""
        files = [file for path in map(Path, paths) for file in _files(path)]
        if not files:
            raise InputError("there are no .txt or .csv files of positions there. Name a file.")
        sets = {str(file): read_positions(file) for file in files}
        with self._one_thread():
            correct = {name: each.correct(self.values(each.boards)) for name, each in sets.items()}
        together = np.concatenate(list(correct.values()))
        by_file = {name: each.mean().item() for name, each in correct.items()}
        return Accuracy(together.mean().item(), len(together), by_file)


def _files(path: Path) -> list[Path]:
    if not isdir(path):  # noqa: PTH112 (never raises)
        return [path]
    return sorted(file for file in path.glob("*") if file.suffix.lower() in (".txt", ".csv"))


def load_player(
    run: str | Path,
    checkpoint: str = "best",
    depth: int = 0,
    opponent: str | None = None,
    opening: int | None = None,
    *,
    overrides: Overrides = (),
    use_edits: bool = False,
) -> Player:
    """Open a policy as a player. `opponent` and `opening` replace `env.eval_opponent` and `eval_opening`."""
    stored = under_conditions(read_policy(run, checkpoint), overrides, use_edits)
    config = stored.setup.config
    if opponent is not None:
        try:
            name = opponents.checked_for_evaluation(opponent)
        except ValueError as error:
            raise ConfigError("--opponent", str(error)) from error
        if opponents.is_path(name):
            name = str(read_opponent("--opponent", name).path.absolute())
        config = fields.replace(config, "env.eval_opponent", name)
    if opening is not None:
        if not 0 <= opening <= MAX_OPENING:
            raise ConfigError("--opening", f"must be between 0 and {MAX_OPENING}, not {opening}.")
        config = fields.replace(config, "env.eval_opening", opening)
    return Player(stored._replace(setup=replace(stored.setup, config=config)), depth)
