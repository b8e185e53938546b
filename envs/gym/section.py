"""The `env` section of a Gymnasium task."""

import math
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from ...core.config.agent import DqnSection
from ...core.config.env import Copies, Sections
from ...core.config.fields import (
    Count,
    CountsAs,
    Flag,
    Kwargs,
    Mark,
    NullIsEmpty,
    Section,
    Tree,
    lower,
    shown,
)
from ...core.config.schedule import Schedule
from ...core.config.workers import Timeout, WithWorkers, Workers
from ...core.errors import ConfigError

OLD_GYM = (
    "the task is written for OpenAI's gym, and rlrun needs its successor, Gymnasium. Write `import gymnasium "
    "as gym`, have reset(seed=None, options=None) return (observation, info), and have step() return "
    "(observation, reward, terminated, truncated, info). To leave the task as it is, install gym and Shimmy, "
    "and name a function that returns shimmy.GymV21CompatibilityV0(env=task), or GymV26CompatibilityV0."
)
MANY_COPIES = 64
"""From this `env.count` on, a run by default logs, evaluates and saves at longer periods."""


class Wrapper(Section):
    name: Annotated[str, Mark.SCORING, Mark.CODE]
    """A class of `gymnasium.wrappers` (or of its `vector`), `module:Class`, or `file.py:Name`."""
    kwargs: Annotated[Kwargs, Mark.SCORING] = Field(default_factory=dict)
    """Keyword arguments for the wrapper, which first takes the environment."""
    train_only: Annotated[Flag, Mark.SCORING] = False
    """Leave the wrapper off in evaluation, as reward shaping should be."""

    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"": {"type": "string"}}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


def _listed(keys: Any) -> Any:
    return [] if keys is None else [keys] if isinstance(keys, str) else keys


def _masks(value: Any) -> bool | str:
    try:
        return "auto" if lower(value) == "auto" else _FLAG.validate_python(value)
    except ValueError:
        raise ValueError(f"must be auto, true or false, not {shown(value)}.") from None


_FLAG = TypeAdapter(Flag)
Masks = Annotated[bool | Literal["auto"], BeforeValidator(_masks), CountsAs("auto", True)]
"""Older runs spell `auto` as true."""
InfoKeys = Annotated[list[str], Field(max_length=256), BeforeValidator(_listed)]


class GymEnv(WithWorkers):
    kind: Literal["gym"] = "gym"
    """Any Gymnasium task whose actions are discrete or bounded."""
    count: Annotated[Copies, Mark.SETTING] = 1
    """How many copies of the environment are stepped together. With `workers`, the default is one each."""
    vector: Annotated[Flag, Mark.SETTING] = False
    """Take a registered id's own [vector environment](workers.md#vector-environments)."""
    workers: Annotated[Workers, Mark.INCIDENTAL] = 0
    """How many processes the copies run in. With 0 they run in the one that trains."""
    timeout: Annotated[Timeout, Mark.INCIDENTAL] = 60.0
    """The seconds after which a step or a reset in a worker counts as hung."""
    id: Annotated[str, Mark.TASK, Mark.CODE]
    """A registered id, `module:Id`, or a class or function as `module:Name` or `file.py:Name`."""
    kwargs: Annotated[Kwargs, Mark.SCORING] = Field(default_factory=dict)
    """Keyword arguments for the environment."""
    wrappers: Annotated[list[Wrapper], NullIsEmpty, Mark.SCORING, Mark.CODE] = Field(default_factory=list)
    """The wrappers, innermost first. Each is a name, or a mapping with the keys below."""
    history: Annotated[Count, Field(le=1024), Mark.SETTING, Mark.INPUTS] = 1
    """How many of the latest observations are stacked into one input."""
    max_steps: Annotated[Count | None, Mark.SCORING] = None
    """Truncate episodes at this length. `null` keeps the task's own limit."""
    rescale: Annotated[Flag, Mark.SETTING, Mark.INPUTS] = False
    """Map the bounded values of a float Box to [-1, 1]."""
    bins: Annotated[Count, Field(ge=2, le=4096), Mark.SETTING, Mark.INPUTS] = 5
    """How many values each [real number of an action](actions.md) takes: evenly spaced, with both bounds."""
    masks: Annotated[Masks, Mark.SETTING] = "auto"
    """Use the environment's legal-action masks, if it has them. Only `true` takes an entry `mask` for one."""
    info: Annotated[InfoKeys, Mark.INCIDENTAL, Mark.CHANGEABLE] = Field(default_factory=list)
    """The keys of an episode's last `info` whose numbers are logged. `is_success` is read regardless."""

    KIND: ClassVar[str] = "rlrun.envs.gym.kind:Gym"
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {
        "wrappers": {"type": "null"},
        "info": {"type": ["string", "null"]},
    }
    OFFERS: ClassVar[tuple[str, ...]] = (
        "agent.actions",
        "agent.memory",
        "buffer.hindsight",
        "buffer.dataset",
        "env=",
    )
    DEFAULTS: ClassVar[Tree] = {
        "agent": {
            "network": {"layer_norm": True},
            "head": {"loss": "squared"},
            "normalize_observations": True,
            "normalize_rewards": True,
            "lr": {"start": 2e-3, "end": 1e-4},
            "epsilon": {"start": 1.0, "end": 0.05},
        },
        "train": {"every": 2, "checkpoint_every": 25_000},
    }

    @property
    def time_limit(self) -> int | None:
        return self.max_steps

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        values, agent = super().implied(config, given), config.agent
        steps, period = config.train.steps, config.train.checkpoint_every or math.inf
        by_length: dict[str, Any] = {}
        if self.count >= MANY_COPIES:  # The usual periods would pass within a few steps of all copies.
            period = max(period, 2_000 * self.count)
            by_length["train.log_episodes"] = False
            by_length["train.log_every"] = max(config.train.log_every, min(steps // 100, 50 * self.count))
            by_length["eval.every"] = max(config.eval.every or 1, min(steps // 20, 500 * self.count))
        # A checkpoint holds the whole buffer, so a fixed period would make a short run's writes quadratic.
        by_length["train.checkpoint_every"] = min(math.ceil(steps / 4), period)
        if isinstance(agent, DqnSection) and isinstance(agent.epsilon, Schedule):
            by_length["agent.epsilon.steps"] = math.ceil(max(steps / 5, min(steps / 2, 10_000)))
        return values | {key: value for key, value in by_length.items() if key not in given}

    def check(self, config: Sections) -> None:
        super().check(config)
        if not self.vector:
            return
        if self.workers:
            raise ConfigError("env.workers", "a vector environment steps its own copies. Leave the key out.")
        if "num_envs" in self.kwargs:
            raise ConfigError(
                "env.kwargs", "a vector environment gets its num_envs from env.count. Set that."
            )
        if config.buffer.hindsight:
            raise ConfigError(
                "buffer.hindsight", "needs the goals of a single task, not a vector environment."
            )

    def advice_on_import(self, error: BaseException) -> str | None:
        causes = (error, error.__cause__)  # `gymnasium.make` raises the error again, without its name.
        is_old = any(isinstance(each, ModuleNotFoundError) and each.name == "gym" for each in causes)
        return OLD_GYM if is_old else None
