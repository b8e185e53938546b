"""The `train` and `eval` sections: how long a run is, and how often it learns, logs, saves and evaluates."""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from ..measures import SUCCESS, measure_name
from .fields import (
    FOLLOWS_ACTIONS,
    USER_CODE,
    AnyCase,
    Count,
    Flag,
    Fraction,
    Kwargs,
    Mark,
    OnlyWith,
    PartList,
    Real,
    Section,
    TrainingOnly,
    Tree,
    UserPart,
    Whole,
    by_kind,
    lower,
    shown,
)
from .trackers import TrackerConfig, each_tracker_once

MAX_EPISODES = 1_000_000
"""The most episodes in one evaluation, all of whose results are held in memory."""
RETURN = "return"
BUILT_IN_MEASURES = (RETURN, "discounted_return", "length", SUCCESS)
"""What `eval.metric` can name besides a key of the task's `info`."""


def _threads(value: Any) -> Any:
    return (
        "auto"
        if lower(value) == "auto"
        else TypeAdapter(Annotated[Count, Field(le=1024)]).validate_python(value)
    )


def _device(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"auto|cpu|mps|cuda(:[1-9]?[0-9])?", value.lower()):
        raise ValueError(f"must be auto, cpu, cuda, cuda:N or mps, not {shown(value)}.")
    return value.lower()


def _metric(value: Any) -> str:
    if not isinstance(value, str) or not (name := value.strip().removeprefix("-").removeprefix("eval/")):
        raise ValueError(f"must name a measure, such as success_rate or -cost, not {shown(value)}.")
    name = name.lower() if name.lower() in BUILT_IN_MEASURES else name
    return f"-{name}" if value.strip().startswith("-") else name


class CustomCallback(UserPart):
    kind: str = USER_CODE
    """Your own callback: see [your own variant](variants.md#a-callback)."""

    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"": {"type": "string"}}


CallbackConfig = CustomCallback | TrackerConfig


class Train(Section):
    steps: Annotated[Count, Mark.SETTING, Mark.CHANGEABLE] = 100_000
    """The length of the run. It and every period count environment steps, summed over environments."""
    warmup: Annotated[Whole, Mark.SETTING, Mark.RETUNABLE] = 1_000
    """The steps that are taken before the first update."""
    batch_size: Annotated[Count, Mark.SETTING, Mark.RETUNABLE] = 64
    """The transitions in an update. With `agent.memory`, it counts sequences, and the default is 8."""
    every: Annotated[Count, Mark.SETTING, Mark.RETUNABLE, FOLLOWS_ACTIONS] = 1
    """The steps between two rounds of updates. With `agent.memory`, the default is 32."""
    updates: Annotated[Count, Mark.SETTING, Mark.RETUNABLE] = 1
    """The number of updates in each round."""
    offline: Annotated[Flag, Mark.SETTING] = False
    """Learn from `buffer.dataset` alone. A step is then an update, and the environment only evaluates."""
    overlap: Annotated[Flag, Mark.SETTING, Mark.RETUNABLE] = False
    """Take the updates [while the environments step](workers.md#learning-while-the-copies-step)."""
    log_every: Annotated[Count, Mark.INCIDENTAL, Mark.MONITORING] = 1_000
    """The steps between two points of the training metrics, which are averages over those steps."""
    log_episodes: Annotated[Flag, Mark.INCIDENTAL, Mark.MONITORING] = True
    """Log each training episode. With `false`, only their means are logged, each `log_every`."""
    checkpoint_every: Annotated[Count | None, Mark.INCIDENTAL, Mark.MONITORING] = 10_000
    """The steps between checkpoints, by default at most a quarter of the run. `null`: first and last only."""
    keep_checkpoints: Annotated[Count, Mark.INCIDENTAL, Mark.MONITORING] = 2
    """How many states for resuming are kept."""
    stop_at: Annotated[Real | None, Mark.SETTING, Mark.MONITORING] = None
    """Stop once an evaluation reaches this value of `eval.metric`, by default the mean return."""
    device: Annotated[str, BeforeValidator(_device), Mark.INCIDENTAL, Mark.CHANGEABLE] = "auto"
    """`cpu`, `cuda`, `cuda:N` or `mps`. `auto` takes a GPU, if there is one, for a large network."""
    threads: Annotated[int | Literal["auto"], BeforeValidator(_threads), Mark.INCIDENTAL, Mark.CHANGEABLE] = (
        "auto"
    )
    """The number of CPU threads for the network. `auto` takes one for a small network."""
    precision: Annotated[
        Literal["float32", "bfloat16", "auto"], AnyCase, Mark.SETTING, Mark.CHANGEABLE, Mark.RESOLVED
    ] = "float32"
    """The number type of an update's hidden layers. `auto` takes `bfloat16` where that is faster."""
    callbacks: Annotated[
        list[Annotated[CallbackConfig, by_kind(CallbackConfig)]],
        Field(max_length=64),
        AfterValidator(each_tracker_once),
        PartList,
        Mark.SETTING,
        Mark.CODE,
    ] = Field(default_factory=list)
    """What watches the run. Each is `wandb`, `mlflow`, a `file.py:Name`, or a mapping with the keys below."""

    SHORT_FORMS: ClassVar[dict[str, Tree]] = {"callbacks": {"type": ["string", "null"]}}

    @property
    def trackers(self) -> list[TrackerConfig]:
        return [each for each in self.callbacks if isinstance(each, TrackerConfig)]

    @property
    def own_callbacks(self) -> list[CustomCallback]:
        return [each for each in self.callbacks if isinstance(each, CustomCallback)]


class Eval(Section):
    every: Annotated[
        Count | None,
        Mark.SETTING,
        Mark.MONITORING,
        OnlyWith("train.stop_at"),
        TrainingOnly("It is for training."),
    ] = 5_000
    """The steps between two evaluations. `null` evaluates at the end only."""
    episodes: Annotated[Count, Field(le=MAX_EPISODES), Mark.SETTING] = 10
    """The number of episodes in each evaluation."""
    epsilon: Annotated[Fraction, Mark.SCORING] = 0.0
    """The share of random actions in evaluation."""
    max_steps: Annotated[Count | None, Mark.SCORING] = None
    """Episodes are cut off at this length. `null` takes [the task's limit](evaluation.md#long-episodes)."""
    count: Annotated[Count, Field(le=4096), Mark.INCIDENTAL, Mark.MONITORING] = 10
    """How many episodes are played side by side, each in its own copy of the environment."""
    env: Annotated[Kwargs, Mark.SCORING] = Field(default_factory=dict)
    """Keys that are laid over `env` in every evaluation, for a [held-out task](evaluation.md#validation)."""
    metric: Annotated[str, BeforeValidator(_metric), Mark.SETTING] = RETURN
    """What chooses `best`: `success_rate`, `length` or a key of `info`. With `-` before it, lowest wins."""

    @property
    def measure(self) -> str:
        """The name under which `metric` is reported."""
        name = self.metric.removeprefix("-")
        return name if name in BUILT_IN_MEASURES else measure_name(name)

    @property
    def tag(self) -> str:
        """The name under which `metric` is logged."""
        return f"eval/{self.measure}"

    @property
    def sign(self) -> int:
        """-1 where a lower value of `metric` is better."""
        return -1 if self.metric.startswith("-") else 1
