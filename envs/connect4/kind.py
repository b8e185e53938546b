"""A run on Connect Four."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...agents.learners.base import QFunction
from ...core.spaces.interface import Interface
from ...core.usercode.code import UserCode
from ..two_player import opponents
from ..two_player.kind import TwoPlayerKind
from ..two_player.table import Strategy, Table
from . import observations
from .envs import Connect4Table, best_by, probe
from .factory import Connect4Factory
from .lookahead import look_ahead
from .rules import alpha_beta, legal
from .section import MAX_OPENING, Connect4Env, MinimaxSection

if TYPE_CHECKING:
    from torch import nn


class Connect4(TwoPlayerKind):
    env: Connect4Env  # pyright: ignore[reportIncompatibleVariableOverride]

    POLICY = "rlrun.envs.connect4.player:Player"
    FACTORY = Connect4Factory
    max_opening = MAX_OPENING

    @classmethod
    def probe(cls, env: Connect4Env, code: UserCode) -> Interface:
        return probe(env)

    def table(self, count: int, opening: tuple[int, int], training: bool, rendered: bool = False) -> Table:
        return Connect4Table(self.spaces, count, opening)

    def episodes_follow_seeds(self) -> bool:
        return True

    def built_in(self, key: str, name: str) -> Strategy:
        return best_by(partial(alpha_beta, depth=opponents.lookahead_depth(name)))

    def strategy_of(self, network: QFunction) -> Strategy:
        """Return the network's greedy strategy. Its `env.observation` may differ from the table's."""
        flat = self.env.observation == "flat"
        return best_by(
            partial(look_ahead, lambda boards: network.q_values(observations.observe(boards, flat)), depth=0)
        )

    def mask_of(self, observation: Any) -> Any:
        return legal(observations.boards_of(self.spec.interface.encoder.encode(observation)[None]))[0]

    def export_module(self, q_values: "nn.Module") -> "nn.Module":
        from .export import WorstReplyModule

        return WorstReplyModule(q_values) if isinstance(self.config.agent, MinimaxSection) else q_values

    def export_samples(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from .export import sample_positions

        return sample_positions(count, self.env.observation == "flat", rng)
