"""The `env` section of Connect Four."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ...core.config.agent import DqnSection
from ...core.config.env import Copies, Sections
from ...core.config.fields import (
    AnyCase,
    Flag,
    Follows,
    Mark,
    Section,
    Tree,
    Whole,
)
from ...core.config.network import CustomNetwork, MlpNetwork
from ...core.config.parts import GreedyBackup
from ...core.config.schedule import peak
from ...core.errors import ConfigError
from ..two_player import opponents
from ..two_player.section import EvalOpponent, TwoPlayerEnv
from .lines_section import LinesNetwork

MAX_OPENING = 36


class MinimaxSection(DqnSection):
    kind: Literal["minimax"] = "minimax"  # pyright: ignore[reportIncompatibleVariableOverride]
    """For Connect Four: Q-learning over pairs of a move and its reply."""

    PLIES: ClassVar[int] = 2
    OWN_BACKUP: ClassVar[str | None] = "rlrun.envs.connect4.backup:MaxMin"
    RESTRICTION: ClassVar[str | None] = (
        "minimax needs two players and the rules of env.kind: connect4. Use dqn."
    )


class Connect4Env(TwoPlayerEnv):
    kind: Literal["connect4"] = "connect4"
    """Connect Four, on 6 rows and 7 columns."""
    count: Annotated[Copies, Mark.SETTING] = 256
    """How many games are played at once."""
    observation: Annotated[
        Literal["auto", "planes", "flat"], AnyCase, Mark.SETTING, Follows("agent.network.kind")
    ] = "auto"
    """How the network sees a board: as three 6x7 planes, or as 42 values. `auto` is `flat` for an MLP."""
    mirror: Annotated[Flag, Mark.SETTING] = True
    """Augment the data by reflecting half of each batch from left to right."""
    opening: Annotated[Whole, Field(le=MAX_OPENING), Mark.SETTING] = 30
    """A training game starts with up to this many random plies, which are not stored."""
    eval_opponent: Annotated[EvalOpponent, Mark.SCORING] = "alphabeta:4"
    """The [opponent](games.md#opponents) in evaluation."""
    eval_opening: Annotated[Whole, Field(le=MAX_OPENING), Mark.SCORING] = 2
    """An evaluation game starts with this many random plies."""

    id: ClassVar[str] = "Connect Four"

    KIND: ClassVar[str] = "rlrun.envs.connect4.kind:Connect4"
    AGENTS: ClassVar[tuple[type[Section], ...]] = (MinimaxSection,)
    DEFAULTS: ClassVar[Tree] = {
        "buffer": {"capacity": 300_000, "n_step": 1},
        "agent": {
            "network": {"kind": "lines", "layer_norm": True},
            "gamma": 0.98,
            "lr": {"start": 3e-3, "end": 0},
            "epsilon": {"start": 1.0, "end": 0.15, "steps": 100_000},
            "target": {"every": 10_000},
        },
        "train": {
            "steps": 1_000_000,
            "batch_size": 256,
            "every": 256,
            "log_every": 50_000,
            "log_episodes": False,
            "checkpoint_every": 500_000,
        },
        "eval": {"every": 250_000, "episodes": 200, "count": 200},
    }
    TAKES: ClassVar[tuple[type[Section], ...]] = (MinimaxSection, LinesNetwork)

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        is_mlp = isinstance(config.agent, DqnSection) and isinstance(config.agent.network, MlpNetwork)
        view = {"env.observation": "flat" if is_mlp else "planes"} if self.observation == "auto" else {}
        return super().implied(config, given) | view

    def steps_are_plies(self, config: Sections) -> bool:
        """Whether training sees both players' moves, which minimax also does against the pool."""
        is_minimax = isinstance(config.agent, MinimaxSection)
        return super().steps_are_plies(config) or (is_minimax and self.opponent == opponents.POOL)

    def check(self, config: Sections) -> None:
        super().check(config)
        agent = config.agent
        assert isinstance(agent, DqnSection)
        if self.observation == "flat" and not isinstance(agent.network, MlpNetwork | CustomNetwork):
            raise ConfigError("env.observation", f"the {agent.network.kind} network needs planes. Use auto.")
        if agent.random_shift:
            raise ConfigError("agent.random_shift", "a shifted board is another position. Use env.mirror.")
        if agent.random_brightness:
            raise ConfigError("agent.random_brightness", "a board has no brightness. Use env.mirror.")
        if (config.eval.max_steps or 21) < 21:
            raise ConfigError("eval.max_steps", "a game that is cut off has no result. Give at least 21.")
        if peak(config.buffer.n_step) > 42:
            raise ConfigError("buffer.n_step", "a game has at most 42 plies. Lower it.")
        if isinstance(agent, MinimaxSection) and not self.steps_are_plies(config):
            problem = (
                "minimax learns the value of every reply, and a fixed opponent would leave most untried."
            )
            raise ConfigError("env.opponent", f"{problem} Use self or pool, or agent.kind: dqn.")
        if isinstance(agent, MinimaxSection) and not isinstance(agent.backup, GreedyBackup):
            raise ConfigError("agent.backup.kind", "minimax has its own max-min backup. Use agent.kind: dqn.")

    def return_bound(self, gamma: float) -> float:
        """Return 1, since a game's only reward is its result."""
        return 1.0
