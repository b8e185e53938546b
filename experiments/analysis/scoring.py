"""From a group's runs to the scores that its statistics are taken over, on one scale for all tasks."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...core.measures import SUCCESS
from ...core.wording import clipped, did_you_mean, listed
from ...engine.kind import Task
from ..sweeps.tasks import reference_measure
from .groups import Group, tasks_of
from .metrics import EPISODE, RETURN, Metric
from .names import meant_name
from .run import ScoredRun

AREA = "auc"
"""Beside `last` and `best`, the third way to score a curve: its area, divided by its width."""
References = Mapping[str, tuple[float, float]]
"""The scores that become 0 and 1, by the name of their task."""


@dataclass(frozen=True)
class Scale:
    zero: float
    one: float
    source: str
    """`given`, `task`, `human`, `success`, `observed`, or `constant` where all evaluations are equal."""

    def normalized(self, scores: np.ndarray) -> np.ndarray:
        return (scores - self.zero) / (self.one - self.zero)


def scale_of(runs: Sequence[ScoredRun], metric: Metric, references: References, own: References) -> Scale:
    """Return the scale of some runs' task: the first there is of those that `Scale.source` lists."""
    task = runs[0].task
    if task.name in references:
        return Scale(*references[task.name], "given")
    if task.name in own:
        return Scale(*own[task.name], "task")
    if task.random_and_human and not any(run.is_cut for run in runs):
        return Scale(*task.random_and_human, "human")
    if metric.rises_with(SUCCESS):
        return Scale(0.0, 1.0, "success")
    values = _values(runs)
    worst, best = [min(values, default=0.0), max(values, default=0.0)][:: task.sign]
    if best == worst:
        return Scale(worst, worst + task.sign * max(1, abs(worst)), "constant")
    return Scale(worst, best, "observed")


def _values(runs: Sequence[ScoredRun]) -> list[float]:
    return np.concatenate([run.values for run in runs]).tolist()


def _own_references(runs: Sequence[ScoredRun], metric: Metric, given: References) -> References:
    """Return the references of the tasks' entries in `--tasks`, where they are values of this metric."""
    found, sections = {}, defaultdict(list)
    for run in runs:
        sections[run.task] += [run.trained.eval] if run.trained else []
    compared = (metric.tag.replace(EPISODE, "eval/", 1), -1 if metric.lower_is_better else 1)
    for run in runs:
        if not (run.entry and (reference := run.entry.reference)):
            continue
        if reference_measure(run.entry.suite, sections[run.task]) != compared:
            continue
        if found.setdefault(name := run.task.name, reference) != reference and name not in given:
            raise InputError(f"the sweeps give {name} different references. Choose one with --reference.")
    return found


def checked_references(
    references: References, tasks: Collection[Task], labels: Mapping[str, str]
) -> References:
    """Return the references by the labels of their tasks, which the user may name in either way."""
    signs, found = {task.name: task.sign for task in tasks}, {}
    for given, (zero, one) in references.items():
        name = meant_name(given, [*signs, *labels])
        name = labels.get(name, name)
        found[name] = (zero, one)
        if name not in signs:
            hint = did_you_mean(name, signs) or f" They are on {', '.join(signs)}."
            raise InputError(f"--reference: no run is on {clipped(name)}.{hint}")
        if not 0 < (one - zero) * signs[name] < math.inf:
            raise InputError(
                f"--reference: give {name} a poor score and then a better one, not {zero:g},{one:g}."
            )
    return found


def parse_references(texts: Sequence[str]) -> References:
    """Parse texts of the form `TASK=POOR,GOOD`."""
    references = {}
    for text in texts:
        name, _, scores = text.rpartition("=")
        try:
            zero, one = map(float, scores.split(","))
        except ValueError:
            name = ""
        else:
            references[name] = (zero, one)
        if not name:
            raise InputError(
                f"--reference: write TASK=POOR,GOOD, as in CartPole-v1=22,500, not {clipped(text)}."
            )
    return references


@dataclass(frozen=True)
class Scoring:
    metric: Metric
    method: str
    """`last`, `best` or `AREA`."""
    shared: list[Task]
    """The tasks that every group has."""
    scales: dict[Task, Scale]
    """The scale of each task. It is empty where scores stay in their own units."""
    worst: dict[Task, float]
    """A failed run's score on each task: the worst of all logged values and the 0 of its scale."""
    windows: dict[Task, tuple[float, float]]
    """The steps between which areas are taken."""
    precision: type[np.floating]
    """The type in which scores are ranked. Other tools log float32, and equal scores must still tie."""
    is_validation: bool
    """Whether any score is from the `eval.env` that chose its run's best policy."""
    is_training: bool
    """Whether any score is from the task of training, in a run that has an `eval.env`."""
    kept: str | None
    """The name of the kept results that are the scores."""

    @classmethod
    def for_groups(
        cls,
        groups: Sequence[Group],
        metric: Metric,
        method: str,
        references: References,
        kept: str | None = None,
    ) -> "Scoring":
        everyone = [run for group in groups for run in group.all_runs]
        if method == "best":
            _check_best_is_known(everyone, metric)
        tasks, own = tasks_of(groups), _own_references(everyone, metric, references)
        shared = [task for task in tasks if all(task in group.runs for group in groups)]
        runs = {task: [run for group in groups for run in group.runs.get(task, [])] for task in tasks}
        scales = {task: scale_of(runs[task], metric, references, own) for task in tasks}
        known = {task: [scales[task].zero, *_values(runs[task])] for task in tasks}
        is_raw = len(shared) == 1 and shared[0].name not in references
        scaled = [] if is_raw else shared or tasks
        return cls(
            metric,
            method,
            shared,
            scales={task: scales[task] for task in scaled},
            worst={task: float(min(each) if task.sign > 0 else max(each)) for task, each in known.items()},
            windows={task: window for task in tasks if method == AREA and (window := _window(runs[task]))},
            precision=np.float32 if any(group.all_runs[0].outside_group for group in groups) else np.float64,
            is_validation=any(run.is_validation for run in everyone),
            is_training=any(run.is_training for run in everyone),
            kept=kept,
        )

    @property
    def label(self) -> str:
        """What a figure calls the scores of a group's aggregate."""
        is_return = self.metric.tag == RETURN
        name = "score" if is_return else self.metric.name
        name = f"Normalised {name}" if self.scales else "Score" if is_return else name
        how = {"best": " of the best policy", AREA: ", averaged over training"}.get(self.method, "")
        return self.label_of(name + (how if self.kept is None else f" on {self.kept}"))

    def label_of(self, measure: str) -> str:
        """Return a measure's name for a figure, which must say if it is of validation or of training."""
        return measure + " (validation)" * self.is_validation + " (training)" * self.is_training

    @property
    def sign(self) -> int:
        """-1 where a lower aggregate is better."""
        return 1 if self.scales else self.shared[0].sign

    def tasks(self, group: Group) -> list[Task]:
        """Return the tasks in a group's aggregate."""
        return self.shared or list(group.runs)

    def raw(self, runs: Sequence[ScoredRun]) -> np.ndarray:
        """Return [runs]: the scores, in their task's own units."""
        return np.array([self._score(run) for run in runs], float)

    def ranked(self, runs: Sequence[ScoredRun]) -> np.ndarray:
        """Return [runs]: the scores turned so that higher is better, with failed runs below all others.

        They are cut to 12 digits, so that the same rewards tie in whatever order they were summed.
        """
        scores = [-np.inf if run.has_failed else run.task.sign * self._score(run) for run in runs]
        return np.array([float(f"{score:.12g}") for score in scores], self.precision)

    def scaled(self, task: Task, scores: np.ndarray) -> np.ndarray:
        return self.scales[task].normalized(scores) if self.scales else scores

    def scores(self, group: Group) -> list[np.ndarray]:
        """Return [runs] for each task of a group's aggregate."""
        return [self.scaled(task, self.raw(group.runs[task])) for task in self.tasks(group)]

    def curve(self, run: ScoredRun) -> np.ndarray:
        """Return a run's curve as it is drawn. That of a failed run ends by falling to the worst value."""
        fall = [[run.steps], [0], [self.worst[run.task]]]
        return np.concatenate([run.curve, fall], 1) if run.has_failed else run.curve

    def first_reaching(self, run: ScoredRun, target: float) -> tuple[float, float]:
        """Return the step and the seconds of the first point at `target`. They are infinite if none is."""
        steps, seconds, values = run.curve
        reached = self.sign * self.scaled(run.task, values) >= self.sign * target
        if run.has_failed or not reached.any():
            return np.inf, np.inf
        return steps[reached][0], seconds[reached][0]

    def _score(self, run: ScoredRun) -> float:
        steps, _, values = run.curve
        if run.has_failed:
            return self.worst[run.task]
        if self.method == "best":
            return run.unchosen["best"]
        values = np.append(values[:-1], run.unchosen.get("last", float(values[-1])))
        return mean_height(steps, values, *self.windows[run.task]) if self.method == AREA else values[-1]


def _check_best_is_known(runs: Sequence[ScoredRun], metric: Metric) -> None:
    if lacking := [run.path for run in runs if not run.has_failed and "best" not in run.unchosen]:
        raise InputError(
            f"--checkpoint best needs the best policy's {metric.tag} on episodes that did not choose it, and "
            f"there is none for {listed(lacking, 3)}. A run records its eval/ measures as it finishes, "
            "unless it is a search, an older release's or another tool's. Leave out --checkpoint best, or "
            "score the runs with `rl eval DIR --save NAME` and add --scores NAME."
        )


def mean_height(steps: np.ndarray, values: np.ndarray, start: float, end: float) -> float:
    """Return the area under a curve from `start` to `end` by the trapezoid rule, divided by that width.

    A curve that stops before `end` keeps its last value.
    """
    x = np.concatenate([[start], steps[(start < steps) & (steps < end)], [end]])
    y = np.interp(x, steps, values)
    lowest = y.min()  # Measured from here, equal flat curves tie exactly, however they are sampled.
    return float(lowest + np.diff(x) @ ((y[1:] + y[:-1]) / 2 - lowest) / (end - start))


def _window(runs: Sequence[ScoredRun]) -> tuple[float, float] | None:
    """Return the steps from the latest first point of any run to the end of the shortest budget."""
    if not (runs := [run for run in runs if not run.has_failed]):
        return None
    latest = max(runs, key=lambda run: run.curve[0, 0])
    start = float(latest.curve[0, 0])
    end = float(min(max(run.curve[0, -1] for run in runs), *(run.planned_steps for run in runs)))
    if start >= end:
        raise InputError(
            f"--auc needs a stretch of training that all runs on {latest.task.name} cover, but the first "
            f"point of {latest.path} is at step {start:,.0f}, and the stretch would end at {end:,.0f}. "
            "Train with a lower eval.every, or add --metric episode/return."
        )
    return start, end
