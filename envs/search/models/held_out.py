"""Predictions of trials by a Gaussian process that has not seen them, so that their luck plays no part."""

import math

import numpy as np

from ....core.seeds import generator
from .ensemble_ucb import percentile_ranks
from .gaussian_process import GaussianProcess, most_trials

_FEWEST_FOR_ESTIMATE = 5
_ITERATIONS = 20
_FOLDS = 5
_Z_95, _Z_999 = 1.96, 3.09
"""The normal quantiles of a two-sided 95% interval, and of a one-sided test at the level 0.001."""
_LEAST_CORRELATION = 0.5


def estimate(
    point: np.ndarray, points: np.ndarray, rewards: np.ndarray, categories: list[int]
) -> list[float] | None:
    """Return the reward that other trials predict at a point, between the ends of its 95% interval.

    Returns None for too few trials. Of many, the nearest are used, since the best ones are also the luckiest.
    """
    if len(rewards) < _FEWEST_FOR_ESTIMATE:
        return None
    model = GaussianProcess(categories)
    nearest = np.argsort(np.square(model.apart(points, point)).sum(1), kind="stable")
    kept = nearest[: most_trials(len(point))]
    if model.fit(points[kept], rewards[kept], _ITERATIONS) is None:
        return [float(rewards[kept[0]])] * 3
    mean, deviation = model.predict(point[None])
    return model.unwarped(mean + deviation * np.array([-_Z_95, 0, _Z_95])).tolist()


def is_predictable(points: np.ndarray, rewards: np.ndarray, categories: list[int]) -> bool:
    """Whether, in cross-validation, the predictions rank the trials clearly better than chance would.

    That is Spearman's correlation, tested by Fisher's transformation.
    """
    folds, predicted = generator(0, "folds").permutation(len(rewards)) % _FOLDS, np.empty(len(rewards))
    for fold in range(_FOLDS):
        model, unseen = GaussianProcess(categories), folds == fold
        model.fit(points[~unseen], rewards[~unseen], _ITERATIONS)
        predicted[unseen] = model.values(points[unseen])
    one, other = (percentile_ranks(each, np.sort(each)) - 0.5 for each in (predicted, rewards))
    least = max(_LEAST_CORRELATION, math.tanh(_Z_999 / math.sqrt(len(rewards) - 3)))
    return bool(one @ other > least * np.linalg.norm(one) * np.linalg.norm(other))
