"""The `agent` section of a DQN variant."""

from functools import reduce
from operator import or_
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_serializer, field_validator, model_validator

from .fields import (
    FOLLOWS_ACTIONS,
    AnyCase,
    Count,
    CountsAs,
    Flag,
    Follows,
    Fraction,
    Mark,
    OnlyWith,
    PartList,
    Positive,
    Section,
    Tree,
    Whole,
    by_kind,
    lower,
)
from .kinds import NETWORKS
from .network import CustomNetwork, GeneralNetwork, MlpNetwork, NetworkConfig
from .parts import (
    AdamOptimizer,
    BackupConfig,
    EpsilonExploration,
    ExplorationConfig,
    GreedyBackup,
    HeadConfig,
    LossConfig,
    MixerConfig,
    OptimizerConfig,
    ScalarHead,
)
from .schedule import Schedule, Scheduled, or_schedule

if not TYPE_CHECKING:  # The networks that the kinds bring take the place of their base.
    NetworkConfig = reduce(or_, map(resolve_name, NETWORKS), GeneralNetwork) | CustomNetwork


class TargetSync(Section):
    every: Annotated[Count | None, Mark.SETTING, Follows("agent.target.tau")] = None
    """The steps between two copies of the online network into the target network. The default is 200."""
    tau: Annotated[Annotated[Positive, Field(le=1)] | None, Mark.SETTING] = None
    """In place of copies, move the target this fraction of the way to the online network at each update."""

    @model_validator(mode="before")
    @classmethod
    def _one_rule(cls, value: Any) -> Any:
        if isinstance(value, dict):
            rules = sum(value.get(rule) is not None for rule in ("every", "tau"))
            if rules == 2:
                raise ValueError("give `every` for hard updates or `tau` for Polyak updates, not both.")
            if rules == 0:
                return {**value, "every": 200}
        return value

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """The two keys are alternatives, so a layer that gives either inherits neither."""
        return {} if any(value is not None for value in layer.values()) else base


class Resets(Section):
    every: Annotated[Count, Mark.SETTING]
    """The steps between two resets. A reset is skipped if fewer steps than this would remain."""
    keep: Annotated[Fraction, Mark.SETTING] = 0.5
    """The share of its weights that the encoder keeps. The dense layers start anew."""


class GruMemory(Section):
    kind: Literal["gru"] = "gru"
    """A gated recurrent unit, which carries what the agent has seen and done through an episode."""
    size: Annotated[Count, Field(le=2**14), Mark.SETTING] = 64
    """The number of recurrent units."""
    length: Annotated[Count, Field(le=2**16), Mark.SETTING] = 512
    """The most steps in a trained sequence. A longer episode is cut into several. Atari's default is 80."""
    refresh: Annotated[Whole, Field(le=2**16), Mark.SETTING] = 40
    """The burn-in of R2D2: the steps replayed without loss before a sequence that starts mid-episode."""


DEFAULT_EPSILON = Schedule(start=1.0, end=0.05, steps=10_000)
_OVER_THE_RUN = Follows("train.steps", part="steps")


class DqnSection(Section):
    kind: Annotated[Literal["dqn"], Mark.COMPILED] = "dqn"
    """Q-learning over discrete actions."""
    actions: Annotated[
        Literal["auto", "joint", "factored"],
        AnyCase,
        Mark.SETTING,
        Mark.ANY_LEARNER,
        CountsAs("auto", "joint"),
        Follows("env.bins"),
    ] = "auto"
    """For [several choices](actions.md): a Q value for each combination, or for each single option."""
    network: Annotated[NetworkConfig, by_kind(NetworkConfig), Mark.COMPILED] = Field(
        default_factory=MlpNetwork
    )
    head: Annotated[HeadConfig, by_kind(HeadConfig), Mark.COMPILED] = Field(default_factory=ScalarHead)
    backup: Annotated[BackupConfig, by_kind(BackupConfig), Mark.RETUNABLE, Mark.COMPILED] = Field(
        default_factory=GreedyBackup
    )
    memory: Annotated[Annotated[GruMemory, by_kind(GruMemory)] | None, Mark.SETTING, Mark.TORCH] = None
    """A [recurrent network](agents.md#memory) that is trained on sequences, with the keys below."""
    mixer: Annotated[Annotated[MixerConfig, by_kind(MixerConfig)] | None, Mark.SETTING, Mark.COMPILED] = None
    """How the values of a [team](team.md#mixers)'s agents make one. A team's default is `qmix`."""
    losses: Annotated[
        list[Annotated[LossConfig, by_kind(LossConfig)]],
        Field(max_length=64),
        PartList,
        Mark.SETTING,
        Mark.CODE,
        Mark.COMPILED,
    ] = Field(default_factory=list)
    """Further losses, each a name or a mapping. Left out or `auto`, a data set brings `margin` or `cql`."""
    exploration: Annotated[
        ExplorationConfig, by_kind(ExplorationConfig), Mark.RETUNABLE, Mark.ANY_LEARNER
    ] = Field(default_factory=EpsilonExploration)
    optimizer: Annotated[OptimizerConfig, by_kind(OptimizerConfig), Mark.COMPILED, FOLLOWS_ACTIONS] = Field(
        default_factory=AdamOptimizer
    )
    double: Annotated[Flag, Mark.SETTING, Mark.RETUNABLE, Mark.COMPILED] = True
    """Choose the next action with the online network, and value it with the target network."""
    dueling: Annotated[Flag, Mark.SETTING, Mark.COMPILED, FOLLOWS_ACTIONS] = False
    """Separate streams for the state's value and the actions' advantages."""
    noisy: Annotated[Flag, Mark.SETTING, Mark.COMPILED] = False
    """Explore through learned noise on the weights. The default of `epsilon` is then 0."""
    noise_scale: Annotated[Positive, Mark.SETTING, Mark.COMPILED, OnlyWith("agent.noisy")] = 0.5
    """The initial size of the noise of `noisy` (sigma zero in the paper)."""
    random_shift: Annotated[Whole, Field(le=1024), Mark.SETTING, Mark.ANY_LEARNER] = 0
    """Shift each sampled image by up to this many pixels each way, repeating its edge. DrQ uses 4."""
    random_brightness: Annotated[Fraction, Field(le=0.5), Mark.SETTING, Mark.ANY_LEARNER] = 0.0
    """Scale each sampled image's brightness by a normal factor with this deviation. DrQ uses 0.05."""
    resets: Annotated[Resets | None, Mark.SETTING, Mark.ANY_LEARNER] = None
    """[Reset the network](agents.md#resets-and-annealed-horizons) now and then, with the keys below."""
    normalize_observations: Annotated[Flag, Mark.SETTING, Mark.ANY_LEARNER, Follows("agent.network.kind")] = (
        False
    )
    """[Centre and scale](config.md#units) each observed value. Off by default for your own network."""
    normalize_rewards: Annotated[
        Flag,
        Mark.SETTING,
        Mark.ANY_LEARNER,
        Follows("agent.head.kind", "agent.head.v_min", "agent.head.v_max"),
    ] = False
    """[Scale the rewards](config.md#units) in training, unless their size is about 0.1 to 10."""
    standardize_rewards: Annotated[
        Flag, Mark.SETTING, Mark.ANY_LEARNER, OnlyWith("agent.normalize_rewards")
    ] = False
    """Have `normalize_rewards` scale rewards of any size, to a root mean square near 1. Rare ones grow."""
    gamma: Annotated[Fraction | Schedule, or_schedule(Fraction), Mark.SETTING, Mark.ANY_LEARNER] = 0.99
    """The discount factor: a number or [a schedule](agents.md#resets-and-annealed-horizons)."""
    lr: Annotated[
        Scheduled, Mark.SETTING, Mark.RETUNABLE, Mark.ANY_LEARNER, _OVER_THE_RUN, FOLLOWS_ACTIONS
    ] = 1e-3
    """The learning rate: a number or a schedule."""
    adam_eps: Annotated[Positive, Field(ge=1e-30, le=1), Mark.SETTING, Mark.COMPILED] = 1e-8
    """The term that the optimizers `adam`, `adamw` and `radam` add to their denominator."""
    grad_clip: Annotated[Positive | None, Mark.SETTING, Mark.RETUNABLE, Mark.COMPILED] = 10.0
    """The largest norm of the gradient. `null` does not clip."""
    epsilon: Annotated[
        Scheduled, Mark.SETTING, Mark.RETUNABLE, Mark.ANY_LEARNER, Follows("agent.noisy"), _OVER_THE_RUN
    ] = DEFAULT_EPSILON
    """The share of random actions: a number or a schedule. Its default length follows the run's."""
    target: Annotated[TargetSync, Mark.RETUNABLE, Mark.ANY_LEARNER] = Field(
        default_factory=lambda: TargetSync(every=200)
    )
    backend: Annotated[
        Literal["auto", "torch", "compiled"], AnyCase, Mark.SETTING, Mark.ANY_LEARNER, Mark.RESOLVED
    ] = "auto"
    """The learner. `auto` takes the faster one that supports the config."""
    init_from: Annotated[str | None, Mark.SETTING, Mark.PATH, Mark.ANY_LEARNER] = None
    """Start from the weights of this policy file, or of this run folder's best policy."""

    PLIES: ClassVar[int] = 1
    """The environment steps that make one step of this agent."""
    OWN_BACKUP: ClassVar[str | None] = None
    """For an agent that takes no `backup`: its own, as `module:Class`, which is built as `Class(actions)`."""
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"losses": {"type": ["string", "null"]}}

    @property
    def memory_size(self) -> int:
        return self.memory.size if self.memory else 0

    @property
    def has_auto_losses(self) -> bool:
        return "losses" not in self.model_fields_set

    @model_validator(mode="before")
    @classmethod
    def _read_auto_losses(cls, value: Any) -> Any:
        if isinstance(value, dict) and lower(value.get("losses")) == "auto":
            return {key: item for key, item in value.items() if key != "losses"}
        return value

    @field_serializer("losses", mode="wrap")
    def _write_auto_losses(self, losses: Any, write: SerializerFunctionWrapHandler) -> Any:
        """Keep `auto` apart from an empty list, so that a stored config can later be given a data set."""
        return "auto" if self.has_auto_losses else write(losses)

    @field_validator("epsilon", mode="before")
    @classmethod
    def _complete_epsilon(cls, value: Any) -> Any:
        return DEFAULT_EPSILON.model_dump() | value if isinstance(value, dict) else value
