"""A trained policy as a Connect Four player: in matches, and on test positions."""

from dataclasses import dataclass
from os.path import isdir
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.wording import counted
from ...engine.storage.policy_file import StoredPolicy
from ..two_player.player import GamePlayer
from . import observations
from .game import Game
from .lookahead import MAX_DEPTH, look_ahead
from .positions import read_positions
from .puct import MAX_NODES, puct
from .section import Connect4Env


@dataclass(frozen=True)
class Accuracy:
    """The share of moves that keep a position's result under perfect play."""

    accuracy: float
    positions: int
    by_file: dict[str, float]


class Player(GamePlayer):
    """A policy that searches all of the next `depth` plies, or the `nodes` most promising positions.

    The network values the leaves. With neither, it plays by the network alone.
    """

    def __init__(self, stored: StoredPolicy, depth: int = 0, nodes: int = 0) -> None:
        super().__init__(stored)
        if not isinstance(env := self.config.env, Connect4Env):
            raise InputError(f"{stored.path} plays {env.id}, and this needs a policy for Connect Four.")
        if depth not in range(MAX_DEPTH + 1):
            raise InputError(f"the depth must be a whole number between 0 and {MAX_DEPTH}, not {depth}.")
        if nodes not in range(MAX_NODES + 1):
            raise InputError(f"the nodes must be a whole number between 0 and {MAX_NODES:,}, not {nodes}.")
        if depth and nodes:
            raise InputError("--depth and --nodes are two ways to search. Give one of them.")
        self.depth, self.nodes = int(depth), int(nodes)
        self._flat = len(stored.spec.interface.spaces.shape) == 1

    def values(self, boards: np.ndarray) -> np.ndarray:
        """Return the columns' values [games, 7]. A full column has -inf, and a proven result exceeds 1."""
        with self._one_thread():  # A search makes many small calls, in which further threads only spin.
            if self.nodes:
                return puct(self._leaf_values, boards, self.nodes)
            return look_ahead(self._leaf_values, boards, self.depth)

    def _leaf_values(self, boards: np.ndarray) -> np.ndarray:
        return self._network.q_values(observations.observe(boards, self._flat))

    def _values(self, stacks: np.ndarray, **recurrent: np.ndarray) -> np.ndarray:
        if not (self.depth or self.nodes):
            return super()._values(stacks)
        values = self.values(observations.boards_of(stacks))
        return values.clip(min=-2.0 * MAX_DEPTH)  # Finite like the network's, yet below any proven loss.

    def column_values(self, game: Game) -> np.ndarray:
        """Return the seven columns' values for the side to move."""
        return self.values(game.boards)[0]

    def _look_ahead_note(self) -> str:
        return f", with {counted(self.nodes, 'node')}" if self.nodes else f", at depth {self.depth}"

    def accuracy(self, *paths: str | Path) -> Accuracy:
        """Score its moves on files of solved positions. A folder stands for its .txt and .csv files."""
        files = [file for path in map(Path, paths) for file in _files(path)]
        if not files:
            raise InputError("there are no .txt or .csv files of positions there. Name a file.")
        sets = {str(file): read_positions(file) for file in files}
        correct = {name: each.correct(self.values(each.boards)) for name, each in sets.items()}
        together = np.concatenate(list(correct.values()))
        by_file = {name: each.mean().item() for name, each in correct.items()}
        return Accuracy(together.mean().item(), len(together), by_file)


def _files(path: Path) -> list[Path]:
    if not isdir(path):  # noqa: PTH112 (never raises)
        return [path]
    return sorted(file for file in path.glob("*") if file.suffix.lower() in (".txt", ".csv"))
