"""Tests of what an estimate assumes about its episodes. Each gives the bias that a breach would cause."""

import numpy as np

from .decisions import Decisions
from .fqe import Fit, Regression

_MEMORIES = (1, 4, 16)
"""The numbers of steps over which an action's effect is sought."""

Test = tuple[str, int]
"""The doubt that a test raises, and the number of steps that it looks back."""

_LINGERS = (
    "Actions have later effects that the observations do not show. Observe what carries them, such as the "
    "previous action or the time since it."
)
_CUTS = (
    "Episodes are cut more often after some decisions than after others. If they ended there, mark that as "
    "terminal."
)
IF_CUTS_ARE_ENDS: Test = (_CUTS, 4)


def biases(
    data: Decisions, chosen: np.ndarray, acted: np.ndarray, fit: Fit, gamma: float, horizon: np.ndarray
) -> dict[Test, np.ndarray]:
    """Return [episodes]: their shares of biases in a policy's `fit`, which sum to 0 if all is as assumed.

    The policy takes the `chosen` actions, whose features are `acted`. Having followed it by chance must
    foretell neither a later error of the fit, nor a cut.
    """
    counts = np.append(horizon * gamma ** np.arange(len(horizon)), 0)
    weights = counts[np.minimum(data.step, len(horizon))] * data.decided / len(data.sizes)
    excess, lost, found = _excess(data, chosen, acted), _lost_to_cuts(data, fit, counts), {}
    for steps in _MEMORIES:
        earlier = _sum_before(data, excess, steps)
        found[_LINGERS, steps] = weights * fit.errors * earlier
        found[_CUTS, steps] = lost * (earlier + excess)
    return {test: np.bincount(data.episode, each) for test, each in found.items()}


def _excess(data: Decisions, chosen: np.ndarray, acted: np.ndarray) -> np.ndarray:
    """Return [rows]: how much more each counts for the policy than for the logs. Its expected value is 0."""
    follows = (data.actions == chosen) * 1.0
    if data.propensities is not None:
        return (follows / data.propensities - 1) * data.decided
    rows = np.flatnonzero(data.decided)
    chances = acted @ (follows[rows] @ next(Regression.ridges(acted, rows, follows[rows])).solver)
    surprises = (follows - chances) * data.decided
    return surprises * (1 - follows[rows]).sum() / max(surprises @ surprises, 1.0)


def _sum_before(data: Decisions, values: np.ndarray, steps: int) -> np.ndarray:
    """Return [rows]: the sum of the `values` of each row's last few `steps` in its episode."""
    sums, rows = np.cumsum(values) - values, np.arange(len(values))
    return sums - sums[rows - np.minimum(data.step, steps)]


def _lost_to_cuts(data: Decisions, fit: Fit, counts: np.ndarray) -> np.ndarray:
    """Return [rows]: the value that a cut takes from each, less what cuts take at that step on average.

    `counts` [steps] are the weights of the steps in a return.
    """
    later = np.append(np.cumsum(counts[::-1])[::-1][1:], 0)[np.minimum(data.step, len(counts) - 1)]
    per_step = np.abs(fit.state_values).mean() / counts.sum() / len(data.sizes)
    return (data.is_cut - data.cut_rates[data.step]) * data.goes_on * later * per_step
