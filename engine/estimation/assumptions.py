"""Tests of what an estimate assumes about its episodes. Each gives the bias that a breach would cause."""

from typing import NamedTuple

import numpy as np

from ...core.seeds import generator
from .decisions import Decisions
from .features import squared_distances
from .fqe import Fit, Regression
from .support import CLEAR

_MEMORIES = (1, 4, 16)
"""The numbers of steps over which an action's effect is sought."""
_PROBES, _NEIGHBOURS = 3000, 10
_SEEN_NEARBY = 0.2
"""About the share of a missed pattern that neighbours show, since they too smooth it."""


class Test(NamedTuple):
    doubt: str
    steps: int
    """How far it looks back."""
    clear: float = CLEAR
    """The standard errors beyond which its bias raises the doubt."""


_LINGERS = (
    "Actions have later effects that the observations do not show. Observe what carries them, such as the "
    "previous action or the time since it."
)
_CUTS = (
    "Episodes are cut more often after some decisions than after others. If they ended there, mark that as "
    "terminal."
)
_COARSE = (
    "The fit misses a pattern in the observations that both the actions and their outcomes follow. Give the "
    "propensities, or observe fewer and more telling columns."
)
IF_CUTS_ARE_ENDS = Test(_CUTS, 4)


def biases(
    data: Decisions,
    states: np.ndarray,
    chosen: np.ndarray,
    acted: np.ndarray,
    fit: Fit,
    gamma: float,
    horizon: np.ndarray,
) -> dict[Test, np.ndarray]:
    """Return [episodes]: their shares of biases in a policy's `fit`, which sum to 0 if all is as assumed.

    The policy takes the `chosen` actions in the `states`, and `acted` are their features. Having followed it
    by chance must foretell neither a later error of the fit, nor a cut, nor the errors in like states.
    """
    counts = np.append(horizon * gamma ** np.arange(len(horizon)), 0)
    weights = counts[np.minimum(data.step, len(horizon))] * data.decided / len(data.sizes)
    excess, lost, found = _excess(data, chosen, acted), _lost_to_cuts(data, fit, counts), {}
    for steps in _MEMORIES:
        earlier = _sum_before(data, excess, steps)
        found[Test(_LINGERS, steps)] = weights * fit.errors * earlier
        found[Test(_CUTS, steps)] = lost * (earlier + excess)
    if data.propensities is None:
        found[Test(_COARSE, 0, clear=3)] = weights * excess * _errors_nearby(data, states, fit) / _SEEN_NEARBY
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


def _errors_nearby(data: Decisions, states: np.ndarray, fit: Fit) -> np.ndarray:
    """Return [rows]: the fit's mean error in the nearest rows of other episodes.

    Only a sample of the rows is looked at, and those count for the rest.
    """
    errors, probes = np.zeros(len(states)), generator(0, "neighbours").permutation(len(states))[:_PROBES]
    if len(probes) > _NEIGHBOURS:
        distances = squared_distances(states[probes], states[probes])
        distances[data.episode[probes, None] == data.episode[probes]] = np.inf
        nearest = probes[np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]]
        errors[probes] = fit.errors[nearest].mean(1) * len(states) / len(probes)
    return errors


def _lost_to_cuts(data: Decisions, fit: Fit, counts: np.ndarray) -> np.ndarray:
    """Return [rows]: the value that a cut takes from each, less what cuts take at that step on average.

    `counts` [steps] are the weights of the steps in a return.
    """
    later = np.append(np.cumsum(counts[::-1])[::-1][1:], 0)[np.minimum(data.step, len(counts) - 1)]
    per_step = np.abs(fit.state_values).mean() / counts.sum() / len(data.sizes)
    return (data.is_cut - data.cut_rates[data.step]) * data.goes_on * later * per_step
