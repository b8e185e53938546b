"""The basis in which an estimate fits Q: Nyström features of a Matérn kernel on observation and action."""

import numpy as np

from ...agents.actor import Values
from ...core.seeds import generator

_FEWEST_LANDMARKS, _MOST_LANDMARKS = 96, 320
_LENGTH_SCALE = 3.0
"""The kernel's reach, in typical distances between two rows. The ridge decides how much detail is fitted."""
_PROBES = 256
_EVEN_SHARE = 0.05
"""The share of a distance that is spread over all columns, since a policy may overlook some that matter."""
_INTERCEPT = 100.0
"""The constant feature is large, so that a ridge all but ignores it."""


def standardized(values: np.ndarray) -> np.ndarray:
    """Bring each column of [rows, columns] to a deviation of 1, with its tails drawn in. Flags stay."""
    values = values.astype(float)
    is_flag, deviation = ((values == 0) | (values == 1)).all(0), values.std(0)
    scores = (values - values.mean(0)) / np.where(deviation > 0, deviation, 1)
    return np.where(is_flag, values, 3 * np.arcsinh(scores / 3))


def relevance(observations: np.ndarray, q_values: Values) -> np.ndarray:
    """Return [columns]: each one's weight in a distance, by how far the Q values move when it is shuffled.

    Among many columns that count alike, no row would be near another in the few that matter.
    """
    probes = observations[generator(0, "relevance").permutation(len(observations))[:_PROBES]]
    values, shuffled, columns = q_values(probes), np.roll(probes, 1, 0), np.arange(probes.shape[1])
    moves = np.array(
        [(q_values(np.where(columns == each, shuffled, probes)) - values).var() for each in columns]
    )
    return np.sqrt(_EVEN_SHARE + (1 - _EVEN_SHARE) * (moves / moves.mean() if moves.any() else moves + 1))


def squared_distances(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Return [these, those] for two sets of points."""
    squares = these @ (-2 * those.T)
    squares += np.square(these).sum(1)[:, None]
    squares += np.square(those).sum(1)
    return np.maximum(squares, 0, out=squares)


def features(
    states: np.ndarray,
    q_values: np.ndarray,
    amounts: np.ndarray | None,
    taken: np.ndarray,
    chosen: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return [rows, features] for each row's state with the action that was `taken`, and with the `chosen`.

    `q_values` [rows, actions] are the policy's own. They were learned from other episodes, so they may serve
    as a hint of what matters. `amounts` are the actions as numbers, if near ones are alike.
    """
    rows, actions = q_values.shape
    pairs = np.tile(np.arange(rows), 2), np.concatenate([taken, chosen])
    codes = np.eye(actions)
    if amounts is not None and actions > 2:
        codes = np.column_stack([standardized(amounts[:, None]), 0.1 * codes])
    hints = standardized(q_values[pairs][:, None])
    worth = standardized(q_values[np.arange(rows), chosen, None])
    points = np.column_stack([states[pairs[0]], worth[pairs[0]], codes[pairs[1]]])
    points *= np.sqrt(3 / max(2 * points.var(0).sum(), 1e-12)) / _LENGTH_SCALE

    rng, count = generator(0, "landmarks"), int(np.clip(rows // 16, _FEWEST_LANDMARKS, _MOST_LANDMARKS))
    drawn = points[rng.permutation(len(points))[: 20 * count]]
    landmarks = drawn[np.sort(np.unique(drawn.round(6), axis=0, return_index=True)[1])[:count]]
    strengths, directions = np.linalg.eigh(_matern(landmarks, landmarks))
    is_kept = strengths > 1e-9
    basis = _matern(points, landmarks) @ (directions[:, is_kept] / np.sqrt(strengths[is_kept]))
    found = np.column_stack([np.full(len(points), _INTERCEPT), 0.3 * hints, basis])
    return found[:rows], found[rows:]


def _matern(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    distances = np.sqrt(squared_distances(these, those))
    return (1 + distances) * np.exp(-distances)
