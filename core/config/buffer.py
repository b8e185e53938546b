"""The `buffer` section: the replay buffer and its sampler."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from .fields import (
    FOLLOWS_ACTIONS,
    USER_CODE,
    AnyCase,
    Count,
    Flag,
    Fraction,
    Kwargs,
    Mark,
    NonNegative,
    OnlyWith,
    Positive,
    Section,
    lower,
)
from .schedule import Schedule, or_schedule

_Steps = Annotated[Count, Field(le=1024)]


class _Buffer(Section):
    capacity: Annotated[Count | None, Mark.SETTING, FOLLOWS_ACTIONS] = 100_000
    """How many observations the buffer keeps. `null` is unbounded."""
    n_step: Annotated[_Steps | Schedule, or_schedule(_Steps), Mark.SETTING, FOLLOWS_ACTIONS] = 3
    """The n of n-step returns: a number or a schedule. With `hindsight`, the default is 1."""
    replacement: Annotated[Flag, Mark.SETTING] = True
    """With `false`, no row appears twice in a batch."""
    hindsight: Annotated[Fraction, Mark.SETTING] = 0.0
    """The share of each batch whose goal is [relabelled](agents.md#goals) as one that was reached later."""
    dataset: Annotated[str | None, Mark.SETTING, Mark.PATH, Mark.CHANGEABLE] = None
    """The folder of a Minari data set. Its [episodes](logs.md#recorded-episodes) are never overwritten."""
    dataset_share: Annotated[Fraction, Mark.SETTING, Mark.RETUNABLE, OnlyWith("buffer.dataset")] = 0.25
    """The share of each batch that comes from the data set, beside live play and after the warm-up."""
    held_out: Annotated[Fraction | None, Mark.SETTING, OnlyWith("train.offline")] = None
    """The share of its episodes kept for [an estimate](logs.md#recorded-episodes). `null` chooses."""
    accept_jpeg: Annotated[Flag, Mark.INCIDENTAL] = False
    """Learn from a data set whose pictures are JPEG, though they differ from the task's own."""


class UniformBuffer(_Buffer):
    kind: Literal["uniform"] = "uniform"
    """Every transition is equally likely."""


def _or_none(value: Any) -> Any:
    """Read null as the choice `none`, since YAML turns `None` into null before any key sees it."""
    return "none" if value is None else lower(value)


class PrioritizedBuffer(_Buffer):
    kind: Literal["prioritized"] = "prioritized"
    """Transitions with a large error are drawn more often."""
    alpha: Annotated[NonNegative, Field(le=4), Mark.SETTING] = 0.6
    """The exponent of the priority. 0 is uniform."""
    eps: Annotated[NonNegative, Field(le=1e30), Mark.SETTING] = 0.01
    """A number added to each error, so that a transition with no error can still be drawn."""
    error_min: Annotated[Annotated[NonNegative, Field(le=1e30)] | None, Mark.SETTING] = 0.0
    """Smaller errors are raised to this. `null` removes the bound."""
    error_max: Annotated[Positive | None, Mark.SETTING] = 1.0
    """Larger errors are cut to this. `null` removes the bound."""
    beta: Annotated[Fraction, Mark.SETTING] = 0.4
    """The exponent of the importance weights at the start of the run."""
    beta_steps: Annotated[Count | None, Mark.SETTING] = 200_000
    """Beta rises linearly to 1 over this many units. `null` holds it."""
    beta_unit: Annotated[Literal["updates", "steps", "episodes"], AnyCase, Mark.SETTING] = "updates"
    """What `beta_steps` counts."""
    normalize: Annotated[Literal["batch", "memory", "none"], BeforeValidator(_or_none), Mark.SETTING] = (
        "batch"
    )
    """Divide the weights by the largest in the batch, by the largest in memory, or by nothing."""

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.error_max is not None and (self.error_min or 0) > self.error_max:
            raise ValueError(f"error_min ({self.error_min}) must not exceed error_max ({self.error_max}).")
        return self


class EliteBuffer(_Buffer):
    kind: Literal["elite"] = "elite"
    """Part of each batch is the transitions of the best episodes."""
    elite_fraction: Annotated[Fraction, Mark.SETTING] = 0.5
    """The share of each batch that comes from the best episodes, rounded down."""


class CustomBuffer(_Buffer):
    kind: str = USER_CODE
    """Your own subclass of `rlrun.buffers.Sampler`."""
    kwargs: Annotated[Kwargs, Mark.SETTING] = Field(default_factory=dict)
    """Keyword arguments for the sampler's constructor."""


class _Rollout(Section):
    length: Annotated[Count, Field(le=2**20), Mark.SETTING] = 32
    """The steps of each environment in a rollout."""
    epochs: Annotated[Count, Field(le=1024), Mark.SETTING] = 2
    """How many times a rollout is gone through, in shuffled batches."""

    capacity: ClassVar[None] = None
    n_step: ClassVar[int] = 1
    replacement: ClassVar[bool] = False
    hindsight: ClassVar[float] = 0.0
    dataset: ClassVar[None] = None
    dataset_share: ClassVar[float] = 0.0
    held_out: ClassVar[None] = None
    accept_jpeg: ClassVar[bool] = False

    @property
    def trace(self) -> float:
        return getattr(self, "lambda")


if TYPE_CHECKING:

    class RolloutBuffer(_Rollout):
        kind: Literal["rollout"] = "rollout"

else:  # A class body cannot have a field named `lambda`.
    _KIND = "No replay: learn from the latest steps, with Q(lambda) returns and no target network (PQN)."
    _TRACE = "The trace decay of Q(lambda): 0 gives one-step targets, and 1 sums to the rollout's end."
    RolloutBuffer = create_model(
        "RolloutBuffer",
        __base__=_Rollout,
        __module__=__name__,
        kind=(Literal["rollout"], Field("rollout", description=_KIND)),
        **{"lambda": (Annotated[Fraction, Mark.SETTING], Field(0.65, description=_TRACE))},
    )


BufferConfig = UniformBuffer | PrioritizedBuffer | EliteBuffer | RolloutBuffer | CustomBuffer
