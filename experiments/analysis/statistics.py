"""The statistics of Agarwal et al. 2021, "Deep Reinforcement Learning at the Edge of the Statistical
Precipice". Scores come as one array for each task, with an entry for each run.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
ENOUGH_SEEDS = 5
"""The fewest seeds for a verdict. With three a side, luck alone separates two groups one time in ten."""
RESAMPLES = 10_000
FEWER_RESAMPLES = 2_000
"""The resamples where there are many intervals: one for each point of a curve."""
_VALUES_AT_ONCE = 1_000_000
_DEVIATIONS = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Tasks = Sequence[np.ndarray]
Statistic = Callable[[Tasks], np.ndarray]
"""A function from scores that are [..., runs] for each task to their aggregate, [...]."""


class Estimate(NamedTuple):
    """A value and its confidence interval. The interval is None where the runs are too few for one."""

    value: float
    low: float | None
    high: float | None


def iqm(tasks: Tasks) -> np.ndarray:
    """Return the interquartile mean, [...], of scores that are [..., runs] for each task.

    Of n scores it drops the n // 4 lowest and highest. Each task weighs the same, so where their numbers
    of runs differ, it drops that share of the weight.
    """
    counts, scores = [task.shape[-1] for task in tasks], np.concatenate(tasks, -1)
    total, cut = sum(counts), sum(counts) // 4
    if min(counts) == max(counts):
        return np.sort(scores)[..., cut : total - cut].mean(-1)
    order = scores.argsort()
    weights = np.repeat([total / len(counts) / count for count in counts], counts)
    kept = np.diff(weights[order].cumsum(-1).clip(cut, total - cut), prepend=cut)
    return (np.take_along_axis(scores, order, -1) * kept).sum(-1) / kept.sum(-1)


def mean(tasks: Tasks) -> np.ndarray:
    """Return the mean over tasks of each one's mean score."""
    return np.mean([task.mean(-1) for task in tasks], 0)


def median(tasks: Tasks) -> np.ndarray:
    """Return the median over tasks of each one's mean score."""
    return np.median([task.mean(-1) for task in tasks], 0)


def optimality_gap(tasks: Tasks) -> np.ndarray:
    """Return how far the scores fall short of 1, on average. A higher score counts as 1."""
    return 1 - mean([np.minimum(task, 1) for task in tasks])


def beating(tasks: Tasks, levels: np.ndarray) -> Tasks:
    """Return [levels, runs] for each task: whether a run scores above a level. Their `mean` is a profile."""
    return [task > levels[:, None] for task in tasks]


def interval(statistic: Statistic, tasks: Tasks, resamples: int = RESAMPLES, seed: int = 0) -> np.ndarray:
    """Return a statistic's interval, [2, ...], by the stratified percentile bootstrap.

    Runs are drawn within their task. They are sorted first, so that their order does not move the result.
    The interval is widened, and most with few runs, where it would cover the true value far too seldom.
    """
    rng, tasks = np.random.default_rng(seed), [np.sort(task) for task in tasks]
    at_once = max(1, _VALUES_AT_ONCE // sum(task.size for task in tasks))
    found = []
    for done in range(0, resamples, at_once):
        size = min(at_once, resamples - done)
        drawn = [task[..., rng.integers(task.shape[-1], size=(size, task.shape[-1]))] for task in tasks]
        found.append(statistic(drawn))
    ends = _percentiles(np.concatenate(found, -1))
    if not _has_repeats(tasks):
        return ends
    centre = statistic(tasks)
    return centre + (ends - centre) * _widening(sum(task.shape[-1] for task in tasks), len(tasks))


def _widening(runs: int, tasks: int) -> float:
    """Return how much wider Student's interval is than the bootstrap's, which takes its spread as known."""
    from scipy.special import stdtrit  # It is slow to import.

    freedom, tail = runs - tasks, (1 + CONFIDENCE) / 2
    return float(np.sqrt(runs / freedom) * stdtrit(freedom, tail) / _DEVIATIONS)


def estimate(statistic: Statistic, tasks: Tasks, seed: int = 0) -> Estimate:
    if not _has_repeats(tasks):
        return Estimate(float(statistic(tasks)), None, None)
    return Estimate(float(statistic(tasks)), *interval(statistic, tasks, seed=seed).tolist())


def estimate_iqm(tasks: Tasks, seed: int = 0) -> Estimate:
    return estimate(iqm, tasks, seed)


def estimate_improvement(tasks: Tasks, others: Tasks) -> Estimate:
    """Estimate the probability that a run of `tasks` scores above a run of `others`, on a random task.

    A tie counts half, as in the Mann-Whitney U. The interval is the score interval of Newcombe 2006. A
    bootstrap's would shrink to a point as soon as a few runs of one side all beat those of the other.
    """
    tables = [wins(own, other) for own, other in zip(tasks, others, strict=True)]
    value = float(np.mean([table.mean() for table in tables]))
    if min(map(len, [*tasks, *others])) < ENOUGH_SEEDS:
        return Estimate(value, None, None)
    truths = np.linspace(0, 1, 10_001)
    variance = sum(_variance_of_wins(truths, *table.shape) for table in tables) / len(tables) ** 2
    plausible = truths[np.abs(truths - value) <= _DEVIATIONS * np.sqrt(variance)]
    return Estimate(value, float(plausible.min(initial=value)), float(plausible.max(initial=value)))


def _variance_of_wins(p: np.ndarray, own: int, other: int) -> np.ndarray:
    """Return the variance of the share of wins between so many runs, if its true value is p."""
    return p * (1 - p) * (1 + ((own + other) / 2 - 1) * ((1 - p) / (2 - p) + p / (1 + p))) / (own * other)


def wins(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return [own runs, other runs]: 1 where the first run scores higher, and 0.5 for a tie."""
    return (own[:, None] > other) + 0.5 * (own[:, None] == other)


def _has_repeats(tasks: Tasks) -> bool:
    return any(task.shape[-1] > 1 for task in tasks)


def _percentiles(resampled: np.ndarray) -> np.ndarray:
    return np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=-1)
