"""What a comparison finds. The fields are the keys of its JSON."""

from dataclasses import dataclass, field
from pathlib import Path

from .metrics import RETURN
from .scoring import Scale
from .settings import Settings


@dataclass(frozen=True)
class OnEnvironment:
    """A group's runs on one task, in its own units."""

    runs: int
    iqm: float
    ci_low: float | None
    ci_high: float | None
    scores: list[float]
    run_dirs: list[Path]
    failed: int = 0


@dataclass(frozen=True)
class ToTarget:
    """How many runs reach the target, and the median time. There is a median only if over half do."""

    reached: int
    steps: float | None
    seconds: float | None


@dataclass(frozen=True)
class GroupSummary:
    name: str
    runs: int
    """The number of runs in the aggregate, with those that failed."""
    iqm: float
    ci_low: float | None
    """The ends of the 95% interval are None with a single seed."""
    ci_high: float | None
    unfinished: int
    """Those of `runs` that failed, were stopped, or are still going."""
    to_target: ToTarget | None
    settings: Settings
    environments: dict[str, OnEnvironment]
    failed: int = 0
    """Those of `runs` that failed, or whose process died."""
    stopped_early: int = 0
    """Those of `runs` that `train.stop_at` or a callback ended."""


@dataclass(frozen=True)
class Improvement:
    """The probability that a run of `group` beats a run of `over`."""

    group: str
    over: str
    probability: float | None
    """It is None, as are the interval and the p-values, where the groups are not comparable."""
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    verdict: str
    """`better` or `worse` if `p_adjusted` < 0.05, or `unclear`, `too few seeds` or `not comparable`."""
    p_adjusted: float | None = None
    """`p_value` after correcting for the number of pairs. It is None with too few seeds."""
    reason: str | None = None
    """Why the groups are not comparable."""


@dataclass(frozen=True)
class Standing:
    """A group or a published agent, by the statistics that papers give."""

    name: str
    scores: dict[str, float]
    """The mean score on each task, in its own units. A task on which every run failed has none."""
    mean: float | None = None
    """The mean over tasks, on the comparison's scale. An agent that lacks a task has none."""
    mean_ci: tuple[float, float] | None = None
    median: float | None = None
    median_ci: tuple[float, float] | None = None
    source: str | None = None
    protocol: str | None = None
    differences: list[str] = field(default_factory=list)
    """How the compared runs depart from a published agent's protocol."""


@dataclass(frozen=True)
class Published:
    """The groups and the published agents, on those tasks of a suite that every group has."""

    suite: str
    tasks: list[str]
    groups: list[Standing]
    agents: list[Standing]


@dataclass(frozen=True)
class Comparison:
    groups: list[GroupSummary]
    """The groups, with the best first."""
    baseline: str
    improvements: list[Improvement]
    checkpoint: str
    target: float | None
    lower_is_better: bool
    environments: list[str]
    """The tasks that every group has."""
    normalization: dict[str, Scale]
    """The scale of each task. It is empty where scores are in their own units."""
    warnings: list[str]
    metric: str = RETURN
    """The tag of the compared measure."""
    auc: dict[str, tuple[float, float]] | None = None
    """If the scores are areas: the first and last step that they cover on each task."""
    tasks: list[str] = field(default_factory=list)
    """The tasks that any group has."""
    scores: str | None = None
    """The name of the kept results that are compared."""
    conditions: list[str] = field(default_factory=list)
    """How those results were made."""
    validation: bool = False
    """Whether scores are from `eval.env`, which chose each run's best policy, and so are no test scores."""
    training: bool = False
    """Whether kept results are from the task of training, in runs that have an `eval.env`."""
    luckiest: bool = False
    """Whether scores are those of searches' luckiest trials."""
    cut: list[str] = field(default_factory=list)
    """The tasks whose scores count episodes that evaluation cut off."""
    published: list[Published] = field(default_factory=list)

    def over_baseline(self, group: GroupSummary) -> Improvement | None:
        pair = (group.name, self.baseline)
        return next((each for each in self.improvements if (each.group, each.over) == pair), None)
