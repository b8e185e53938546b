from itertools import product

import numpy as np
import pytest
from scipy import stats

from rlrun.experiments.analysis.statistics import (
    estimate_improvement,
    estimate_iqm,
    interval,
    iqm,
)


def arrays(*tasks):
    return [np.array(task, float) for task in tasks]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([7], 7),
        ([1, 2, 9], 4),
        ([100, 2, 4, -50], 3),
        ([0, 1, 2, 6, 90], 3),
        ([8, 1, 7, 2, 6, 3, 5, 99], 5.25),
    ],
)
def test_the_iqm_by_hand(scores, expected):
    assert iqm(arrays(scores)) == expected


@pytest.mark.parametrize("shape", [(1, 7), (3, 5), (26, 3), (4, 10)])
def test_the_iqm_is_the_trimmed_mean_over_all_tasks(shape):
    scores = np.random.default_rng(0).lognormal(size=shape)
    assert iqm(list(scores)) == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))


def test_each_task_weighs_the_same_however_many_runs_it_has():
    few, many = arrays([3, 10], [0, 1, 2, 4, 5, 6])
    assert iqm([few, many]) == pytest.approx(stats.trim_mean([*few, *few, *few, *many], 0.25))
    assert iqm([few, many]) != pytest.approx(stats.trim_mean([*few, *many], 0.25))


def every_resample(task):
    return list(product(task, repeat=len(task)))


def test_the_interval_is_that_of_all_stratified_resamples():
    tasks = arrays([0.1, 0.5, 0.6, 1.3], [0.2, 0.9, 1.0, 2.0])
    resamples = np.array([[*one, *two] for one, two in product(*map(every_resample, tasks))])
    exact = np.quantile(stats.trim_mean(resamples, 0.25, axis=1), [0.025, 0.975])
    centre = stats.trim_mean(np.concatenate(tasks), 0.25)
    wider = (8 / 6) ** 0.5 * stats.t.ppf(0.975, 6) / stats.norm.ppf(0.975)  # For so few runs.
    assert interval(iqm, tasks, 300_000) == pytest.approx(centre + wider * (exact - centre), abs=0.02)


def test_runs_are_never_drawn_across_tasks():
    assert estimate_iqm(arrays([0, 0, 0, 0], [1, 1, 1, 1])) == (0.5, 0.5, 0.5)


def test_leading_axes_are_separate_problems():
    scores = np.random.default_rng(0).normal(size=(2, 3, 6))
    together = interval(iqm, list(scores), 1000)
    for point in range(3):
        assert together[:, point] == pytest.approx(interval(iqm, list(scores[:, point]), 1000))


def test_the_result_repeats_whatever_the_order_of_the_runs():
    own, other = np.random.default_rng(0).normal(size=(2, 9))
    assert estimate_iqm([own]) == estimate_iqm([own[::-1]]) != estimate_iqm([own], seed=1)
    assert estimate_improvement([own], [other]) == estimate_improvement([own[::-1]], [other[::-1]])


def test_one_run_has_no_interval():
    assert estimate_iqm(arrays([3], [5])) == (4, None, None)
    assert estimate_improvement(arrays([3]), arrays([1, 5])) == (0.5, None, None)


def test_improvement_counts_ties_half_and_averages_over_tasks():
    own, other = arrays([1, 2, 3], [5, 6]), arrays([2, 0], [7, 8, 9])
    assert estimate_improvement(own, other).value == pytest.approx((4.5 / 6 + 0) / 2)
    assert estimate_improvement(other, own).value == pytest.approx((1.5 / 6 + 1) / 2)


@pytest.mark.parametrize(("tasks", "runs"), [(1, 5), (1, 10), (3, 5)])
@pytest.mark.parametrize("truth", [0.5, 0.75, 0.97])
def test_the_interval_of_improvement_covers_the_true_probability(tasks, runs, truth):
    own, other = np.random.default_rng(0).normal(size=(2, 300, tasks, runs))
    shift = np.sqrt(2) * stats.norm.ppf(truth)
    found = [estimate_improvement(list(x + shift), list(y)) for x, y in zip(own, other, strict=True)]
    assert 0.92 < np.mean([each.low <= truth <= each.high for each in found]) < 0.995


def test_five_runs_that_all_win_leave_doubt():
    value, low, high = estimate_improvement([np.arange(5.0) + 10], [np.arange(5.0)])
    assert (value, high) == (1, 1)
    assert 0.6 < low < 0.7


@pytest.mark.parametrize(("tasks", "runs"), [(1, 2), (1, 3), (1, 4), (1, 5), (5, 3)])
def test_the_interval_of_few_seeds_covers_the_true_iqm(tasks, runs):
    low, high = interval(iqm, list(np.random.default_rng(0).normal(size=(tasks, 600, runs))), 300)
    assert 0.91 < np.mean((low < 0) & (high > 0)) < 0.99
