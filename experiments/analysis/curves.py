"""Learning curves: a group's IQM and its interval along training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine.kind import Task
from .groups import Group
from .run import ScoredRun
from .scoring import Scoring
from .statistics import FEWER_RESAMPLES, iqm, iqm_interval

_MOST_POINTS = 100


class Curve(NamedTuple):
    x: np.ndarray
    iqm: np.ndarray
    band: np.ndarray
    """[2, points]: the ends of the 95% interval."""
    extent: tuple[float, float]
    """The lowest and the highest value of any run."""


def task_curve(runs: Sequence[ScoredRun], scoring: Scoring) -> Curve:
    """Return the curve of raw scores against steps, or for a search against trials."""
    times = [scoring.curve(run)[0] / run.trial_steps for run in runs]
    points = _points(times)
    return _curve(points, [_held(runs, scoring, times, points)])


def aggregate_curve(group: Group, scoring: Scoring, lengths: dict[Task, int]) -> Curve:
    """Return the curve of normalised scores against the share of training, since tasks differ in length."""
    times = {
        task: [scoring.curve(run)[0] / lengths[task] for run in group.runs[task]] for task in scoring.shared
    }
    points = _points([shares for own in times.values() for shares in own])
    scores = [
        scoring.scaled(task, _held(group.runs[task], scoring, own, points)) for task, own in times.items()
    ]
    return _curve(points, scores)


def _points(evaluated_at: Sequence[np.ndarray]) -> np.ndarray:
    """Choose the points to draw, from where every run has a value to where the longest ends."""
    points = np.unique(np.concatenate(evaluated_at))
    points = points[points >= max(own[0] for own in evaluated_at)]
    return points[np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).round().astype(int)]


def _held(
    runs: Sequence[ScoredRun], scoring: Scoring, times: Sequence[np.ndarray], points: np.ndarray
) -> np.ndarray:
    """Return [points, runs]: each run's latest value. A run that has ended keeps its last."""
    latest = [np.searchsorted(own, points, "right") - 1 for own in times]
    return np.stack([scoring.curve(run)[2, index] for run, index in zip(runs, latest, strict=True)], 1)


def _curve(x: np.ndarray, tasks: Sequence[np.ndarray]) -> Curve:
    values = np.concatenate(tasks, -1)
    return Curve(x, iqm(tasks), iqm_interval(tasks, FEWER_RESAMPLES), (values.min(), values.max()))
