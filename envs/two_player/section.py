"""What the `env` sections of two-player games share."""

import math
from collections.abc import Collection
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, Field

from ...core.config.buffer import EliteBuffer
from ...core.config.env import Anchor, EnvSection, Sections
from ...core.config.fields import Count, Mark, OnlyWith, TrainingOnly, Tree
from ...core.config.train import RETURN
from ...core.errors import ConfigError
from . import opponents

Opponent = Annotated[str, AfterValidator(opponents.checked), Mark.CODE]
EvalOpponent = Annotated[str, AfterValidator(opponents.checked_for_evaluation), Mark.CODE]

_POOL_ADDITIONS = 40
"""How many times in a run the agent joins the pool, by default."""
_RULES = {"kind", "id", "kwargs", "max_steps"}
"""The keys that say which game is played, and so may differ in `eval.env`."""
_WITH_POOL = OnlyWith("env.opponent", opponents.POOL)


class TwoPlayerEnv(EnvSection):
    opponent: Annotated[Opponent, Mark.SETTING, TrainingOnly("env.eval_opponent sets the opponent.")] = (
        opponents.SELF
    )
    """The [opponent](games.md#opponents) in training, such as `self`, `pool`, `random` or a run's folder."""
    pool_size: Annotated[Count, Field(le=256), Mark.SETTING, _WITH_POOL] = 10
    """How many past versions of the agent the opponent `pool` holds. The oldest leaves first."""
    pool_every: Annotated[Count | None, Mark.SETTING, _WITH_POOL] = None
    """The steps between two additions of the agent to the pool. The default is a 40th of the run."""

    history: ClassVar[int] = 1

    if TYPE_CHECKING:
        eval_opponent: Any
        opening: Any
        eval_opening: Any

    @classmethod
    def anchor_paths(cls, env: Tree, anchor: Anchor) -> None:
        for key in opponents.KEYS:
            if isinstance(env.get(key), str) and opponents.is_path(env[key]):
                env[key] = anchor.path(f"env.{key}", env[key])

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        if self.opponent != opponents.POOL or self.pool_every:
            return {}
        return {"env.pool_every": math.ceil(config.train.steps / _POOL_ADDITIONS)}

    def steps_are_plies(self, config: Sections) -> bool:
        """Whether training sees both players' moves. If not, a step includes the opponent's replies."""
        return self.opponent == opponents.SELF

    def check(self, config: Sections) -> None:
        if self.steps_are_plies(config) and isinstance(config.buffer, EliteBuffer):
            problem = "elite ranks episodes by return, but in self-play each game is both won and lost."
            raise ConfigError("buffer.kind", f"{problem} Use another sampler, or a fixed env.opponent.")
        if config.eval.metric != RETURN:
            raise ConfigError("eval.metric", "the results of its games choose a player's best. Remove it.")
        for key in sorted(config.eval.env.keys() - _RULES):
            remedy = "env.eval_opponent and env.eval_opening set how a game is evaluated."
            raise ConfigError(f"eval.env.{key}", f"is no part of a game's rules. {remedy}")

    def opponent_paths(self) -> dict[str, str]:
        return {key: name for key in opponents.KEYS if opponents.is_path(name := getattr(self, key))}
