"""The `env` section of a two-player PettingZoo game."""

from collections.abc import Collection
from math import ceil
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ...core.config.agent import DqnSection
from ...core.config.env import Copies, Sections
from ...core.config.fields import AnyCase, Count, Flag, Kwargs, Mark, Tree, Whole
from ...core.config.schedule import Schedule
from ...core.errors import ConfigError
from ..gym.section import Masks
from ..two_player import opponents
from ..two_player.section import EvalOpponent, TwoPlayerEnv

MAX_OPENING = 1_000
NO_ALPHA_BETA = "alpha-beta knows only the rules of env.kind: connect4. Write your own as file.py:Name."


class GameEnv(TwoPlayerEnv):
    kind: Literal["game"] = "game"
    """Any [two-player, turn-based game](games.md) with PettingZoo's interface."""
    id: Annotated[str, Mark.TASK, Mark.CODE]
    """An id of PettingZoo's registry such as `classic/tictactoe-v3`, a module, or `file.py:Name`."""
    kwargs: Annotated[Kwargs, Mark.SCORING] = Field(default_factory=dict)
    """Keyword arguments for the game."""
    count: Annotated[Copies, Mark.SETTING] = 16
    """How many games are played at once."""
    max_steps: Annotated[Count, Mark.SCORING] = 1_000
    """Truncate a game after this many plies."""
    masks: Annotated[Masks, Mark.SETTING] = "auto"
    """Use the game's masks of legal actions, if it has them. Only `true` takes an entry `mask` for one."""
    rewards: Annotated[Literal["auto", "rewards", "last"], AnyCase, Mark.SCORING, Mark.RETUNABLE] = "auto"
    """Whether the game pays through its `rewards` or its `last()`. `auto` refuses one where they disagree."""
    opening: Annotated[Whole, Field(le=MAX_OPENING), Mark.SETTING] = 6
    """A training game starts with up to this many random plies, which are not stored."""
    eval_opponent: Annotated[EvalOpponent, Mark.SCORING] = opponents.RANDOM
    """The [opponent](games.md#opponents) in evaluation."""
    foreign_opponents: Annotated[Flag, Mark.INCIDENTAL] = False
    """Let a policy play that was trained with another `id` or other `kwargs`."""
    eval_opening: Annotated[Annotated[Whole, Field(le=MAX_OPENING)] | None, Mark.SCORING] = None
    """An evaluation game starts with this many random plies. `null` is 0 against `random`, and else 2."""

    KIND: ClassVar[str] = "rlrun.envs.pettingzoo.kind:PettingZoo"
    DEFAULTS: ClassVar[Tree] = {
        "buffer": {"kind": "prioritized", "n_step": 1},
        "agent": {
            "network": {"hidden": [128, 128], "layer_norm": True},
            "head": {"loss": "squared"},
            "dueling": True,
            "normalize_observations": True,
            "normalize_rewards": True,
            "gamma": 0.98,
            "lr": {"start": 2e-3, "end": 2e-5},
            "epsilon": {"start": 1.0, "end": 0.5},
            "target": {"every": 1_000},
        },
        "train": {"steps": 300_000, "batch_size": 128, "every": 8, "log_every": 2_000, "log_episodes": False},
        "eval": {"episodes": 100, "count": 50},
    }

    @property
    def time_limit(self) -> int:
        """The most steps of a game, since against an opponent `max_steps` waits for the agent's turn."""
        return 2 * self.max_steps

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        steps = config.train.steps
        by_length = {"eval.every": ceil(steps / 10), "train.checkpoint_every": min(ceil(steps / 4), 100_000)}
        if isinstance(config.agent, DqnSection) and isinstance(config.agent.epsilon, Schedule):
            by_length["agent.epsilon.steps"] = ceil(steps / 5)
        return super().implied(config, given) | {key: by_length[key] for key in by_length.keys() - given}

    def check(self, config: Sections) -> None:
        super().check(config)
        for key in opponents.KEYS:
            if opponents.is_alpha_beta(getattr(self, key)):
                raise ConfigError(f"env.{key}", NO_ALPHA_BETA)
