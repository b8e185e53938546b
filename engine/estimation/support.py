"""What recorded decisions can vouch for: the actions that they tried, and their stated propensities."""

import numpy as np

from ...core.seeds import generator
from .decisions import Decisions
from .features import squared_distances
from .fqe import Regression

_PROBES = 400
"""How many rows are looked at to estimate a share."""
_SAME = 1e-9
"""A squared distance that is only rounding."""
CLEAR = 4.0
"""The standard errors beyond which a mismatch is not put down to chance."""


class Support:
    """Tells which actions some episodes tried in which of their `states` [rows, values]."""

    def __init__(self, data: Decisions, states: np.ndarray) -> None:
        self._data, self._states, self._actions = data, states, data.actions[data.decided]
        probes = generator(0, "probes").permutation(len(self._actions))[:_PROBES]
        distances = self._distances(np.flatnonzero(data.decided)[probes])
        distances[np.arange(len(probes)), probes] = np.inf
        own = self._actions[probes]
        if data.propensities is None:
            self.explores = self._break_ranks(distances, own)
            """Whether the behaviour was seen to act in more than one way in the same situation."""
            waits = 1 + np.minimum(self._rows_before(distances, own), len(self._actions) / 8)
        else:
            waits = 1 / data.propensities[data.decided]
            self.explores = bool((waits > 1).any())
        # Among this many similar rows, even an action that is taken only to explore all but surely turns up.
        enough = min(5 * np.square(waits).sum() / waits.sum(), len(self._actions) / 8)
        self._similar = min(max(enough, 40, 10 * len(np.unique(self._actions))), len(self._actions))

    def unsupported_share(self, chosen: np.ndarray, visits: np.ndarray) -> float:
        """Return the share of the `visits` [rows] at which no similar row took the `chosen` action."""
        data, cumulative = self._data, np.cumsum(np.maximum(visits, 0))
        probes = np.searchsorted(cumulative, (np.arange(_PROBES) + 0.5) / _PROBES * cumulative[-1])
        is_untried = self._rows_before(self._distances(probes), chosen[probes]) >= self._similar
        if data.propensities is not None:
            is_untried |= ((data.propensities == 1) & data.decided & (data.actions != chosen))[probes]
        return float(is_untried.mean())

    def _distances(self, rows: np.ndarray) -> np.ndarray:
        return squared_distances(self._states[rows], self._states[self._data.decided])

    def _rows_before(self, distances: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Count, for each probe, the rows that are nearer than the nearest one with its action."""
        nearest = np.where(self._actions == actions[:, None], distances, np.inf).min(1, keepdims=True)
        return (distances < nearest - _SAME).sum(1)

    def _break_ranks(self, distances: np.ndarray, actions: np.ndarray) -> bool:
        """Whether probes act unlike their neighbours even where those agree the most.

        A fixed rule also gives neighbours different actions, but only near its borders.
        """
        if ((distances < _SAME) & (self._actions != actions[:, None])).any():
            return True
        count = min(20, len(self._actions) - 1)
        around = self._actions[np.argpartition(distances, count, axis=1)[:, :count]]
        votes = (around[:, :, None] == np.arange(self._actions.max() + 1)).sum(1)
        surest = np.argsort(-votes.max(1), kind="stable")[: len(actions) // 2]
        return bool((votes.argmax(1) != actions)[surest].sum() > 0.01 * len(surest))

    def contradicts_propensities(self, chosen: np.ndarray, features: np.ndarray) -> bool:
        """Whether actions occur more or less often than their propensities say.

        For any rule, the rows that follow it, each counted 1 / propensity times, add up to all the rows in
        which its action was possible. That is tested for the policy's `chosen` actions, and for the rule that
        best guesses the logged ones from the states' `features`. An observation that was made after the
        decision lets that rule guess too well.
        """
        if (data := self._data).propensities is None:
            return False
        weights = 1 / data.propensities[data.decided]

        def excess(rule: np.ndarray) -> tuple[float, float]:
            own = weights * (self._actions == rule)
            return own.mean() - 1, 0.1 + CLEAR * own.std() / np.sqrt(len(own))

        own, margin = excess(chosen[data.decided])
        guessed, guessed_margin = excess(self._guesses(features, weights))
        lacking = self.unsupported_share(chosen, data.decided)
        return guessed > guessed_margin or not -lacking - margin <= own <= margin

    def _guesses(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return for each decision the action that has the most weight in like rows, without its own."""
        targets = (self._actions[:, None] == np.unique(self._actions)) * weights[:, None]
        rows, usual = np.flatnonzero(self._data.decided), np.bincount(self._actions).argmax()
        fit = next(Regression.ridges(features, rows, weights * (self._actions == usual)))
        others = fit.features @ (fit.solver.T @ targets) - fit.leverages[:, None] * targets
        return np.unique(self._actions)[others.argmax(1)]
