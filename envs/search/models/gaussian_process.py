"""Gaussian process regression of a trial's reward (Rasmussen and Williams 2006, chapters 2 and 5).

The kernel is a Matérn 5/2 over all parameters, plus one for each parameter alone (Duvenaud et al. 2011), so
that what a parameter does by itself is learned from few trials. The rewards first pass through a learned
warp (Snelson et al. 2003), so that a few terrible trials do not hide the differences among the good ones.
"""

import math
from typing import NamedTuple

import numpy as np

from ....agents.learners.base import QFunction
from ....core.types import Weights

_ROOT_5 = math.sqrt(5)
_FAILED = -1e299
"""A reward below this is that of a failed trial, which counts as the worst one that has a score."""
_BOUND = 4.0
"""How many of its prior's standard deviations a hyperparameter may stray."""
_MOST_TRIALS, _MOST_DISTANCES = 256, 2_000_000
"""A fit takes time for the cube of the trials, and memory for each parameter of each pair."""


def most_trials(parameters: int) -> int:
    return min(_MOST_TRIALS, math.isqrt(_MOST_DISTANCES // parameters))


def affordable(points: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    """Return the indices of the trials to fit: all of a few, or the best of many and some from every rank."""
    most, ranked = most_trials(points.shape[1]), np.argsort(-rewards, kind="stable")
    if len(ranked) <= most:
        return np.arange(len(ranked))
    return ranked[
        np.append(np.arange(most // 2), np.linspace(most // 2, len(ranked) - 1, most // 2, dtype=int))
    ]


class _Hyperparameters(NamedTuple):
    """The settings of the kernel and the warp. The first three are [parameters]."""

    scales: np.ndarray
    """The length scales of the joint kernel, whose variance is 1."""
    own_scales: np.ndarray
    own_variances: np.ndarray
    noise: np.ndarray
    offsets: np.ndarray
    """How far beyond the best and the worst reward the warp has its poles, [2]."""

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "_Hyperparameters":
        values = np.exp(logs)
        return cls(*values[:-3].reshape(3, -1), values[-3], values[-2:])  # pyright: ignore[reportCallIssue]


class _Prior:
    """A normal prior on the hyperparameters' logarithms. Its order is that of `_Hyperparameters`."""

    def __init__(self, is_choice: np.ndarray) -> None:
        size, stretch = len(is_choice), np.where(is_choice, 3.0, 1.0)  # Choices are all far apart.
        medians = [0.3 * math.sqrt(size) * stretch, 0.3 * stretch, np.full(size, 0.4 / size)]
        self.mean = np.concatenate([*np.log(medians), [-7.0, 1.0, 1.0]])
        self._shared, self._own = np.square([[[1.0], [1.0], [1.6]], [[0.7], [0.4], [0.8]]])
        """For each sort, the variance that its members share, and that which each has by itself."""
        self._rest = np.square([3.0, 2.0, 1.5])
        deviations = np.sqrt(np.append(np.repeat(self._shared + self._own, size), self._rest))
        self.bounds = np.stack([self.mean - _BOUND * deviations, self.mean + _BOUND * deviations], 1)

    def loss(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log density, up to a constant, and its gradient."""
        errors = logs - self.mean
        sorts = errors[:-3].reshape(3, -1)
        common = self._shared * sorts.sum(1, keepdims=True) / (self._own + sorts.shape[1] * self._shared)
        gradient = np.append((sorts - common) / self._own, errors[-3:] / self._rest)
        return float(errors @ gradient) / 2, gradient


def _matern(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the kernel at these multiples of a length scale, and `-kernel' / distance`."""
    s = _ROOT_5 * distances
    decay = np.exp(-s)
    slope = (1 + s) * decay
    return slope + s * s * decay / 3, slope * (5 / 3)


class GaussianProcess(QFunction):
    """A model of the reward at points [parameters] in [0, 1]. A parameter's choices are 1 apart."""

    def __init__(self, categories: list[int]) -> None:
        self._is_choice = np.array(categories) > 0
        self._prior = _Prior(self._is_choice)
        self._logs = self._prior.mean
        self.points, self.rewards = np.empty((0, len(categories))), np.empty(0)
        self.is_informed = False
        """Whether it knows two different rewards. Until then it predicts nothing."""

    def fit(self, points: np.ndarray, rewards: np.ndarray, iterations: int = 0) -> float | None:
        """Condition on trials, after some steps towards the most probable hyperparameters.

        Returns the loss for each trial, if it took any steps.
        """
        from scipy.optimize import minimize  # Every run imports this module, and only a search should wait.

        self.points, self.rewards, loss = points, rewards, None
        scored = rewards[rewards > _FAILED]
        self.is_informed = len(np.unique(rewards)) > 1
        if not self.is_informed:
            return None
        self._best, self._span = scored.max(), np.ptp(scored) or 1.0
        self._gaps = np.minimum(self._best - rewards, self._span) / self._span
        """How far each trial is behind the best, from 0 to 1."""
        self._sides = np.array([np.median(each[each > 0]) for each in (self._gaps, 1 - self._gaps)])
        if iterations:
            self._pairs = np.triu_indices(len(points), 1)
            self._distances = self.apart(points[self._pairs[0]], points[self._pairs[1]]).T.copy()
            options = {"maxiter": iterations, "maxfun": iterations + 5, "ftol": 1e-5}
            found = minimize(self._loss, self._logs, jac=True, bounds=self._prior.bounds, options=options)
            self._logs, loss = found.x, found.fun / len(points)
        self._kernel = _Hyperparameters.from_logs(self._logs)
        values = self._warp(self._kernel.offsets)[0]
        self._condition(points, values, is_data=True)
        return loss

    def apart(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return the distances between points, for each parameter."""
        distances = np.abs(one - other)
        return np.where(self._is_choice, distances > 1e-9, distances)

    def _warp(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the warped rewards [trials], and their distances [2, trials] from the warp's two poles."""
        reaches = np.stack([self._gaps, 1 - self._gaps]) + (offsets * self._sides)[:, None]
        return np.log(reaches[1]) - np.log(reaches[0]), reaches

    def _loss(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log posterior and its gradient. The mean and the variance are profiled out."""
        from scipy.linalg.lapack import dpotrf, dpotri  # pyright: ignore[reportAttributeAccessIssue]

        kernel, count = _Hyperparameters.from_logs(logs), len(self.points)
        squares = (self._distances / kernel.scales[:, None]) ** 2
        joint, joint_slope = _matern(np.sqrt(squares.sum(0)))
        own_distances = self._distances / kernel.own_scales[:, None]
        own, own_slope = _matern(own_distances)
        variance = 1 + kernel.own_variances.sum()
        covariance = np.eye(count) * variance * (1 + kernel.noise)
        covariance[self._pairs] = joint + kernel.own_variances @ own
        factor, _ = dpotrf(covariance)
        upper, _ = dpotri(factor)
        inverse = upper + np.triu(upper, 1).T

        values, reaches = self._warp(kernel.offsets)
        residuals = values - inverse.sum(0) @ values / inverse.sum()
        weights = inverse @ residuals
        scale, stretch = residuals @ weights / count, (1 / reaches).sum(0)
        loss = count / 2 * np.log(scale) + np.log(factor.diagonal()).sum() - np.log(stretch).sum()

        by_covariance = inverse - np.outer(weights, weights) / scale
        by_pair, by_diagonal = by_covariance[self._pairs], by_covariance.trace() / 2
        by_reach = np.array([[-1], [1]]) * weights / scale / reaches + 1 / (stretch * reaches) / reaches
        gradient = np.concatenate(
            [
                squares @ (by_pair * joint_slope),
                kernel.own_variances * ((own_slope * own_distances**2) @ by_pair),
                kernel.own_variances * (own @ by_pair + by_diagonal * (1 + kernel.noise)),
                [by_diagonal * variance * kernel.noise],
                kernel.offsets * self._sides * by_reach.sum(1),
            ]
        )
        prior_loss, prior_gradient = self._prior.loss(logs)
        return float(loss) + prior_loss, gradient + prior_gradient

    def _covariance(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        kernel, squares, own = self._kernel, 0.0, 0.0
        for axis, is_choice in enumerate(self._is_choice):
            # Candidates share most of their values, so each value's row is computed once.
            values, rows = np.unique(one[:, axis], return_inverse=True)
            distances = np.abs(values[:, None] - other[:, axis])
            distances = (distances > 1e-9) * 1.0 if is_choice else distances
            squares += ((distances / kernel.scales[axis]) ** 2)[rows]
            own += (kernel.own_variances[axis] * _matern(distances / kernel.own_scales[axis])[0])[rows]
        return _matern(np.sqrt(squares))[0] + own

    def _condition(self, points: np.ndarray, values: np.ndarray, is_data: bool) -> None:
        from scipy.linalg import solve_triangular

        identity, self._variance = np.eye(len(points)), 1 + self._kernel.own_variances.sum()
        covariance = self._covariance(points, points) + identity * self._variance * self._kernel.noise
        self._whiten = solve_triangular(np.linalg.cholesky(covariance), identity, lower=True)
        ones, whitened = self._whiten.sum(1), self._whiten @ values
        if is_data:
            self._mean = ones @ whitened / (ones @ ones)
            self._scale = np.mean((whitened - self._mean * ones) ** 2)
        self._known, self._values = points, values
        self._weights = self._whiten.T @ (whitened - self._mean * ones)
        self.incumbent = (values - self._weights * self._variance * self._kernel.noise).max()
        """The highest warped reward that it expects of a known trial."""

    def believe(self, pending: np.ndarray) -> None:
        """Take running trials to end as expected, in place of any earlier ones (Ginsbourger et al. 2010)."""
        values = self._values[: len(self.points)]
        if len(self._known) > len(self.points):
            self._condition(self.points, values, is_data=False)
        if len(pending):
            expected = self.predict(pending)[0]
            self._condition(np.vstack([self.points, pending]), np.append(values, expected), is_data=False)

    def predict(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the standard deviation of each point's warped reward, without noise."""
        covariance = self._covariance(points, self._known)
        explained = np.square(covariance @ self._whiten.T).sum(1)
        deviations = np.sqrt(self._scale * np.maximum(self._variance - explained, 1e-14))
        return self._mean + covariance @ self._weights, deviations

    def values(self, points: np.ndarray) -> np.ndarray:
        """Return the median of each point's reward, in the scores' units."""
        if not self.is_informed:
            return np.full(len(points), self.rewards.max(initial=_FAILED))
        return self.unwarped(self.predict(points)[0])

    def unwarped(self, values: np.ndarray) -> np.ndarray:
        """Return warped rewards in the scores' units."""
        (best_side, worst_side), odds = self._kernel.offsets * self._sides, np.exp(values)
        return self._best - self._span * (1 + worst_side - odds * best_side) / (1 + odds)

    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        """Return the values [batch, 1] of final states."""
        return self.values(stacks[:, :-1])[:, None]

    def weights(self) -> Weights:
        return {"points": self.points, "rewards": self.rewards, "hyperparameters": self._logs}

    def load_weights(self, weights: Weights) -> None:
        self._logs = np.array(weights["hyperparameters"])
        self.fit(np.array(weights["points"]), np.array(weights["rewards"]))
