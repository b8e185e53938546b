"""Fitted Q evaluation (Le et al. 2019) with linear regressions, for which it has a closed form.

The estimate is then a weighted sum of the rewards (Duan and Wang 2020), and those weights times each row's
TD error are its influence function. That gives the error of the whole fit without fitting again.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .decisions import Decisions

_RIDGES = np.logspace(-4, 3, 29)
_UNDERSMOOTHING = 4
"""How far below the ridge that predicts best a fit goes, since in a sum noise cancels and bias does not."""
_ORDINARY = 5.0
"""The deviations within which a residual is ordinary noise, and no rare outcome."""
_MOST_GROWTH = 1.2
"""The factor by which a fitted model may magnify values over the horizon. A true one never does."""


class Regression(NamedTuple):
    """A linear regression on some of the rows, whose coefficients for the targets y are `y @ solver`."""

    rows: np.ndarray
    features: np.ndarray
    """[rows, features], as is the solver."""
    solver: np.ndarray
    ridge: float
    """The ridge that predicted best."""

    @classmethod
    def ridges(cls, features: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> Iterator["Regression"]:
        """Yield the ridge regression that suits `targets` [rows] by cross-validation, then smoother ones."""
        own, targets = features[rows], targets - (targets.mean() if len(rows) else 0)
        directions, inverses, shares = _spectra(own.T @ own)
        errors = targets @ targets - (inverses * (2 - shares)) @ np.square(targets @ own @ directions)
        # Counting each degree of freedom 1.4 times avoids an occasional wild overfit (Kim and Gu 2004).
        best = np.argmin(np.maximum(errors, 0) / np.maximum(len(rows) - 1.4 * shares.sum(1), 1e-3) ** 2)
        for inverse in inverses[max(best - _UNDERSMOOTHING, 0) :: 2]:
            yield cls(rows, own, own @ ((directions * inverse) @ directions.T), _RIDGES[best])

    def corrections(self, weights: np.ndarray) -> Iterator["Regression"]:
        """Yield this regression followed by a weighted one of its residuals.

        The first of those is hardly smoothed at all, and the last so much that it changes nothing.
        """
        if (used := np.flatnonzero(weights := weights[self.rows])).size:
            weights = weights[used] * weights.sum() / np.square(weights).sum()
            weighted = self.features[used] * weights[:, None]
            directions, inverses, shares = _spectra(gram := weighted.T @ self.features[used])
            for each in inverses[shares.sum(1) <= 2 * np.sqrt(weights.sum())][::2]:
                inverse = (directions * each) @ directions.T
                solver = self.solver - self.solver @ (gram @ inverse)
                solver[used] += weighted @ inverse
                yield self._replace(solver=solver)
        yield self

    @property
    def leverages(self) -> np.ndarray:
        """[rows]: the share of each row's fitted value that comes from the row itself."""
        return np.einsum("ij,ij->i", self.features, self.solver)

    def held_out(self, residuals: np.ndarray) -> np.ndarray:
        """Return the residuals [rows] at the size that they would have if their rows had not been fitted."""
        return residuals / np.maximum(1 - self.leverages, 0.2)

    def unseen_error(self, visits: np.ndarray, residuals: np.ndarray) -> float:
        """Return the likely error in the fit's sum over `visits` [features] that no residual shows.

        One part is the noise of rows that are fitted by themselves alone. Another is that of smoothing: a
        ridge stands for a normal prior, under which all that the rows leave open has a deviation. The last is
        one more of the rarest outcome, which the rows that count may have been spared by luck.
        """
        if not len(self.rows):
            return 0.0
        weights = self.solver @ visits
        lone, left_open = weights * self.leverages, (visits - weights @ self.features)[1:]
        variance = np.square(residuals).mean() * (lone @ lone + left_open @ left_open / self.ridge)
        outlier = max(np.abs(residuals).max() - _ORDINARY * residuals.std(), 0)
        rarest = outlier * (weights @ weights) / max(np.abs(weights).sum(), 1e-300)
        return float(np.sqrt(variance + rarest**2))


def _spectra(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a Gram matrix's eigenvectors, and under each ridge its inverse's values and the shares kept."""
    strengths, directions = np.linalg.eigh(gram)
    inverses = 1 / (np.maximum(strengths, 0) + _RIDGES[:, None])
    return directions, inverses, 1 - _RIDGES[:, None] * inverses


class Fit(NamedTuple):
    value: float
    influence: np.ndarray
    """[rows]: how far each row has moved the value. The sum of their squares is its variance."""
    unseen_error: float
    visits: np.ndarray
    """[rows]: the discounted number of times that the policy is estimated to be at each."""
    state_values: np.ndarray
    """[rows]: the value of starting at each."""
    errors: np.ndarray
    """[rows]: each one's TD error, as far as its outcome is known."""
    later: Regression
    """The regression that was used for the value that follows a transition."""


def evaluate(
    data: Decisions,
    acted: np.ndarray,
    immediate: Regression,
    offered: Iterable[Regression],
    gamma: float,
    horizon: np.ndarray,
) -> Fit:
    """Return a policy's mean return from the episodes' starts, in which step t counts gamma**t * horizon[t].

    `acted` [rows, features] has the features of each row's state with the policy's action. `immediate` fits
    the rewards. The values that follow are fitted by the first of the `offered` that does not diverge.
    """
    later, following, model = _stable(data, acted, offered, float(horizon @ gamma ** np.arange(len(horizon))))
    reward, starts = data.rewards[immediate.rows] @ immediate.solver, data.starts

    # Q at each step from the last to the first, and the features that the policy meets from first to last.
    q, met = np.zeros((2, len(horizon) + 1, len(reward)))
    met[0] = acted[starts].mean(0)
    for step in range(len(horizon)):
        back = len(horizon) - 1 - step
        q[back] = horizon[back] * reward + gamma * (model @ q[back + 1])
        met[step + 1] = gamma * met[step] @ model
    state_values, visited, onward = acted @ q[0], horizon @ met[:-1], gamma * horizon[1:] @ met[:-2]
    value = state_values[starts].mean()

    influence, visits, errors = np.zeros((3, len(acted)))
    influence[starts] = (state_values[starts] - value) / len(starts)
    reward_errors = data.rewards[immediate.rows] - immediate.features @ reward
    influence[immediate.rows] += immediate.held_out(immediate.solver @ visited * reward_errors)
    surprises = following - later.features @ model
    weighted_errors = gamma * np.einsum("ij,ij->i", later.solver @ (met[:-1].T @ q[1:]), surprises)
    influence[later.rows] += later.held_out(weighted_errors)
    later_errors = surprises @ q[1]
    unseen = immediate.unseen_error(visited, reward_errors), later.unseen_error(onward, later_errors)
    errors[immediate.rows] = reward_errors
    errors[later.rows] += gamma * later_errors

    goes_on = ~data.is_end[later.rows]
    visits[starts] = 1 / len(starts)
    visits[later.rows[goes_on] + 1] += (later.solver @ onward)[goes_on]
    return Fit(float(value), influence, float(np.hypot(*unseen)), visits, state_values, errors, later)


def _stable(
    data: Decisions, acted: np.ndarray, offered: Iterable[Regression], steps: float
) -> tuple[Regression, np.ndarray, np.ndarray]:
    """Return a regression, the features that follow its rows, and its model of those features."""
    found = None
    for later in offered:
        goes_on = ~data.is_end[later.rows]
        following = acted[later.rows + goes_on] * goes_on[:, None]
        found = later, following, later.solver.T @ following
        if np.abs(np.linalg.eigvals(found[2])).max() <= _MOST_GROWTH ** (1 / steps):
            break
    assert found is not None
    return found
