"""The `agent` section of a search."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ....core.config.fields import (
    AnyCase,
    Count,
    Follows,
    Fraction,
    Mark,
    NonNegative,
    Positive,
    Section,
    Whole,
)


class ContinuousSection(Section):
    kind: Literal["continuous"] = "continuous"
    """The agent of a search: it learns Q from the trials so far, and chooses the next."""
    model: Annotated[Annotated[Literal["gp", "ensemble"], AnyCase] | None, Mark.SETTING] = None
    """[What Q is](search.md#the-agent). `null` is `gp`. The keys of the ensemble need `ensemble`."""
    ensemble: Annotated[Count, Field(le=64), Mark.SETTING] = 4
    """The number of networks in the ensemble."""
    hidden: Annotated[list[Annotated[Count, Field(le=1024)]], Field(max_length=8), Mark.SETTING] = Field(
        default_factory=lambda: [32, 32]
    )
    """The widths of each of the ensemble's hidden layers."""
    lr: Annotated[Positive, Field(le=1), Mark.SETTING] = 1e-2
    """The ensemble's learning rate."""
    gamma: Annotated[Fraction | None, Mark.SETTING, Follows("env.reward")] = None
    """The discount factor. `null` takes the one that fits `env.reward`: 1 for `terminal`, 0 otherwise."""
    random_trials: Annotated[Whole, Field(le=10_000), Mark.SETTING] = 10
    """How many of the first trials, burn-in included, form a Latin hypercube. With `gp`, 6."""
    candidates: Annotated[Count, Field(le=4096), Mark.SETTING] = 128
    """How many proposed trials the ensemble chooses among. With 1, the one proposal is always taken."""
    optimism: Annotated[NonNegative, Mark.SETTING] = 1.0
    """How much a proposal's upper confidence bound adds to the networks' mean, in standard deviations."""

    backend: ClassVar[str] = "numpy"
    init_from: ClassVar[None] = None
    PLIES: ClassVar[int] = 1
    RESTRICTION: ClassVar[str | None] = "continuous chooses the parameters of env.kind: search. Use dqn."
