"""A run on Connect Four, with its opponents."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....agents.augmentation import mirror
from ....core.config.agent import MinimaxAgent
from ....core.config.kinds.connect4 import opponents
from ....core.config.kinds.connect4.section import Connect4Env
from ....core.config.schedule import final
from ....core.errors import ConfigError, InputError, did_you_mean
from ....core.protocols import Envs
from ....envs.connect4 import observations
from ....envs.connect4.envs import Connect4Envs
from ....envs.connect4.lookahead import look_ahead
from ....envs.connect4.rules import alpha_beta, legal
from ...factory.agents import DqnFactory
from ...run_dir.policy_file import StoredPolicy, read_policy
from ..control import ControlKind

if TYPE_CHECKING:
    from torch import nn


class Connect4(ControlKind):
    @property
    def env(self) -> Connect4Env:
        assert isinstance(self.config.env, Connect4Env)
        return self.config.env

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        env = self.env
        opening = (0, env.opening) if training else (env.eval_opening, env.eval_opening)
        opponent = build_opponent(env, "opponent" if training else "eval_opponent", run)
        reply_discount = final(self.config.dqn.gamma) if env.opponent == opponents.SELF else 1.0
        return Connect4Envs(self.spaces, count, opening, opponent, reply_discount)

    def factory(self) -> DqnFactory:
        augment = mirror if self.env.mirror else None
        return DqnFactory(self.config, self.code, self.spaces, augment, observations.legal_pairs)

    def mask_of(self, observation: Any) -> Any:
        return legal(observations.boards_of(self.setup.interface.encoder.encode(observation)[None]))[0]

    def opponent_files(self) -> dict[str, Path]:
        return {
            key: read_opponent(f"env.{key}", path).path for key, path in self.env.opponent_paths().items()
        }

    def may_run_torch(self) -> bool:
        return super().may_run_torch() or bool(self.env.opponent_paths())

    def export_module(self, q_values: "nn.Module") -> "nn.Module":
        from .export import WorstReplyModule

        return WorstReplyModule(q_values) if isinstance(self.config.agent, MinimaxAgent) else q_values

    def export_samples(self, count: int, rng: np.random.Generator) -> np.ndarray:
        from .export import sample_positions

        return sample_positions(count, self.env.observation == "flat", rng)


def check_game(stored: StoredPolicy) -> None:
    """Refuse a policy that was trained on something else."""
    if not isinstance(env := stored.setup.config.env, Connect4Env):
        raise InputError(f"{stored.path} plays {env.id}, and this needs a policy for Connect Four.")


def read_opponent(key: str, path: str) -> StoredPolicy:
    """Read the policy that the config key or flag `key` names."""
    try:
        check_game(stored := read_policy(path, "best"))
    except InputError as error:
        hint = did_you_mean(Path(path).name, ["random", "alphabeta:4"])
        raise ConfigError(key, f"{error} An opponent is {opponents.CHOICES}.{hint}") from error
    return stored


def build_opponent(env: Connect4Env, key: str, run: Path = Path()) -> observations.ValueFunction | None:
    """Build the opponent under a key of `env`, or return None for self-play."""
    name = getattr(env, key)
    if name == opponents.SELF:
        return None
    if not opponents.is_path(name):
        return partial(alpha_beta, depth=opponents.lookahead_depth(name))
    stored = read_opponent(f"env.{key}", str(run / name))
    kind = Connect4(stored.setup)
    network, flat = kind.factory().q_function(stored.step), kind.env.observation == "flat"
    network.load_weights(stored.weights)
    return partial(look_ahead, lambda boards: network.q_values(observations.observe(boards, flat)), depth=0)
