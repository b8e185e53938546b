"""A whole config."""

from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field

from .agent import DqnSection, TargetSync
from .buffer import BufferConfig, UniformBuffer
from .env import EnvSection
from .fields import Mark, NullIsEmpty, Section, Tree, Whole, by_kind, is_on, lower, section_for, sections_in
from .kinds import KINDS
from .train import Eval, Train

ENV_SECTIONS: list[type[EnvSection]] = [resolve_name(name) for name in KINDS.values()]
AGENT_SECTIONS = [DqnSection, *(each for env in ENV_SECTIONS for each in env.AGENTS)]

if TYPE_CHECKING:
    EnvConfig = EnvSection
    AgentConfig = Any
else:
    EnvConfig, AgentConfig = reduce(or_, ENV_SECTIONS), reduce(or_, AGENT_SECTIONS)

REPLAY_KEYS = {
    "agent.double": (False, "rollouts have no target network. Use false."),
    "agent.target": (TargetSync(tau=1), "rollouts have no target network. Remove it, or write {tau: 1}."),
    "train.every": (1, "an update follows each rollout. Use 1, and set buffer.length."),
    "train.updates": (1, "each rollout is gone through whole. Use 1, and set buffer.epochs."),
}
"""The keys that rollouts fix, each with its value and the error for a user who gives another."""
OFFLINE_KEYS = {
    "train.warmup": (0, "an offline run has its data from the start. Use 0."),
    "train.every": (1, "each step of an offline run is one update. Use 1, and set train.steps."),
    "train.updates": (1, "each step of an offline run is one update. Use 1, and set train.steps."),
    "train.overlap": (False, "no environment steps in an offline run. Use false."),
}
"""The keys that `train.offline` fixes, in the same form."""


class Config(Section):
    seed: Annotated[Whole, Mark.INCIDENTAL] = 0
    """Every random number of the run derives from it."""
    format: Annotated[Literal[4, 5], Mark.INCIDENTAL] = 5
    """The [format](resuming.md#format-versions) in which a run stored this config. Leave it out of yours."""
    env: Annotated[EnvConfig, by_kind(EnvConfig)]
    buffer: Annotated[BufferConfig, by_kind(BufferConfig)] = Field(default_factory=UniformBuffer)
    agent: Annotated[AgentConfig, by_kind(AgentConfig)] = Field(default_factory=DqnSection)
    train: Train = Field(default_factory=Train)
    eval: Eval = Field(default_factory=Eval)
    files: Annotated[list[str], NullIsEmpty, Field(max_length=1000), Mark.INCIDENTAL, Mark.PATH] = Field(
        default_factory=list
    )
    """Data files and folders that [travel inside the policy files](own-code.md#sharing-a-policy)."""

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """Drop the inherited keys that rollouts or offline learning fix, if `layer` asks for either."""
        buffer, train = (
            keys if isinstance(keys, dict) else {} for keys in (layer.get("buffer"), layer.get("train"))
        )
        dropped = [*REPLAY_KEYS] if lower(buffer.get("kind")) == "rollout" else []
        dropped += OFFLINE_KEYS if is_on(train.get("offline")) else []
        return {
            name: {key: value for key, value in keys.items() if f"{name}.{key}" not in dropped}
            if isinstance(keys, dict)
            else keys
            for name, keys in base.items()
        }

    @property
    def dqn(self) -> DqnSection:
        """The `agent` section, in a run that is known to be of a DQN variant."""
        assert isinstance(self.agent, DqnSection)
        return self.agent

    def without_trackers(self) -> "Config":
        """Return the config of the same experiment, which sends nothing anywhere."""
        train = self.train.model_copy(update={"callbacks": self.train.own_callbacks})
        return self.model_copy(update={"train": train})


def env_defaults(given: Tree) -> Tree:
    """Return the defaults of the kind of environment that a config, not yet validated, asks for."""
    env = given.get("env")
    section = section_for([*ENV_SECTIONS], env) if isinstance(env, dict) else None
    if section is None or not issubclass(section, EnvSection):
        return {}
    defaults, agent = section.DEFAULTS, given.get("agent")
    wanted = section_for(sections_in(AgentConfig), agent) if isinstance(agent, dict) else None
    if wanted and wanted.RESTRICTION and wanted not in section.TAKES:  # They would hide its refusal.
        return {name: keys for name, keys in defaults.items() if name != "agent"}
    return defaults
