"""The `env` section of a team."""

from collections.abc import Collection
from math import ceil
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from ...core.config.agent import DqnSection
from ...core.config.buffer import RolloutBuffer
from ...core.config.env import Copies, Sections
from ...core.config.fields import Count, Flag, Kwargs, Mark, Tree, was_given
from ...core.config.parts import CustomBackup, CustomMixer, NoMixer, QmixMixer, ScalarHead, SumMixer
from ...core.config.schedule import Schedule
from ...core.config.workers import Timeout, WithWorkers, Workers
from ...core.errors import ConfigError
from ..gym.section import InfoKeys


def is_mixed(agent: DqnSection) -> bool:
    """Whether the agents learn from the team's reward, and not each from its own."""
    return not isinstance(agent.mixer, NoMixer | None)


def reads_state(agent: DqnSection) -> bool:
    return isinstance(agent.mixer, QmixMixer | CustomMixer)


class TeamEnv(WithWorkers):
    kind: Literal["team"] = "team"
    """[Cooperating agents](team.md): a PettingZoo `ParallelEnv`, or a Gymnasium task of `Tuple`s."""
    id: Annotated[str, Mark.TASK, Mark.CODE]
    """An id of PettingZoo or Gymnasium, a module with `parallel_env`, `module:Name` or `file.py:Name`."""
    kwargs: Annotated[Kwargs, Mark.SCORING] = Field(default_factory=dict)
    """Keyword arguments for the task."""
    count: Annotated[Copies, Mark.SETTING] = 16
    """How many copies of the task are stepped together."""
    workers: Annotated[Workers, Mark.INCIDENTAL] = 0
    """How many processes the copies run in. With 0 they run in the one that trains."""
    timeout: Annotated[Timeout, Mark.INCIDENTAL] = 60.0
    """The seconds after which a step or a reset in a worker counts as hung."""
    history: Annotated[Count, Field(le=1024), Mark.SETTING, Mark.INPUTS] = 1
    """How many of an agent's latest observations are stacked into one input."""
    max_steps: Annotated[Count | None, Mark.SCORING] = None
    """Truncate episodes at this length, if the task has not ended them."""
    bins: Annotated[Count, Field(ge=2, le=4096), Mark.SETTING, Mark.INPUTS] = 3
    """The evenly spaced values of each real number in an agent's action, both bounds included."""
    shared_reward: Annotated[Flag, Mark.SETTING] = False
    """Pay each agent the team's reward in place of its own, so that agents who compete cooperate."""
    info: Annotated[InfoKeys, Mark.INCIDENTAL, Mark.CHANGEABLE] = Field(default_factory=list)
    """The keys of an episode's last `info` whose numbers are logged. `returns.NAME` is an agent's return."""

    KIND: ClassVar[str] = "rlrun.envs.team.kind:Team"
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"info": {"type": ["string", "null"]}}
    OFFERS: ClassVar[tuple[str, ...]] = ("agent.mixer", "agent.memory", "env=")
    DEFAULTS: ClassVar[Tree] = {
        "buffer": {"kind": "prioritized", "capacity": 200_000, "error_max": None},
        "agent": {
            "mixer": {"kind": "qmix"},
            "network": {"hidden": [128, 128], "layer_norm": True},
            "head": {"loss": "squared"},
            "normalize_observations": True,
            "normalize_rewards": True,
            "standardize_rewards": True,
            "gamma": 0.95,
            "lr": {"start": 1e-3, "end": 1e-4},
            "epsilon": {"start": 1.0, "end": 0.05},
            "target": {"every": 500},
        },
        "train": {"steps": 200_000, "batch_size": 128, "every": 16, "log_episodes": False},
        "eval": {"episodes": 20},
    }

    @property
    def time_limit(self) -> int | None:
        return self.max_steps

    def implied(self, config: Sections, given: Collection[str]) -> dict[str, Any]:
        agent, steps = config.agent, config.train.steps
        values: dict[str, Any] = {
            "train.log_every": max(config.train.log_every, steps // 200),
            "train.checkpoint_every": min(ceil(steps / 4), 200_000),
            "eval.every": min(ceil(steps / 20), 50_000),
        }
        if not isinstance(agent, DqnSection):  # It is refused.
            return {}
        if isinstance(agent.epsilon, Schedule):
            values["agent.epsilon.steps"] = ceil(min(max(steps / 5, min(steps / 2, 10_000)), 100_000))
        values = {key: value for key, value in values.items() if key not in given}
        if isinstance(config.buffer, RolloutBuffer) and not was_given("agent.mixer", given):
            values["agent.mixer"] = SumMixer()
        if agent.backend == "auto" and _needs_torch(agent):
            values["agent.backend"] = "torch"
        return super().implied(config, given) | values

    def check(self, config: Sections) -> None:
        super().check(config)
        agent = config.agent
        assert isinstance(agent, DqnSection)
        if is_mixed(agent) and not isinstance(agent.head, ScalarHead):
            raise ConfigError(
                "agent.head.kind",
                "a mixer takes one number from each agent. Use scalar, or set agent.mixer.kind=none.",
            )
        if reads_state(agent) and isinstance(config.buffer, RolloutBuffer):
            raise ConfigError(
                "agent.mixer.kind", "a rollout's returns are made of the agents' own values. Use sum or none."
            )
        if agent.backend == "compiled" and _needs_torch(agent):
            problem = "the compiled learner mixes only the built-in backups, with no further loss."
            raise ConfigError("agent.backend", f"{problem} Use auto or torch.")


def _needs_torch(agent: DqnSection) -> bool:
    return is_mixed(agent) and (isinstance(agent.backup, CustomBackup) or bool(agent.losses))
