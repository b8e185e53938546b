"""Elo ratings, fitted by maximum likelihood in the model of Bradley and Terry 1952.

A player who is `d` points ahead is expected to take `1 / (1 + 10 ** (-d / 400))` of a match's points.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

CONFIDENCE = 0.95
_ELO = 400 / math.log(10)
"""The Elo points in one unit of log odds."""
_PRIOR = 0.25
"""Each player is given this many won rounds and as many lost ones, so that no rating is infinite."""
_NEWTON_STEPS = 200


def rate(players: int, points: Mapping[tuple[int, int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the ratings [players], whose mean is 0, and the half-widths of their confidence intervals.

    `points[i, j]` is the share of each round that i took from j. The variance is the sandwich estimate over
    rounds, because draws and shared openings make a round less variable than two coin tosses.
    """
    identity, prior = np.eye(players), _PRIOR / (players - 1)
    design = np.array([identity[one] - identity[other] for one, other in points])
    rounds = np.array([len(each) + 2 * prior for each in points.values()])
    taken = np.array([each.sum() + prior for each in points.values()])
    squares = np.array([(each**2).sum() + prior for each in points.values()])
    strengths, expected, inverse = _fit(design, np.zeros(len(design)), rounds, taken)
    spread = (squares - 2 * expected * taken + expected**2 * rounds) * rounds / np.maximum(rounds - 1, 0.5)
    variances = np.diag(inverse @ (design.T * spread) @ design @ inverse)
    return _ELO * strengths, _ELO * NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * np.sqrt(variances)


def performance(ratings: Sequence[float], points: Sequence[np.ndarray]) -> float:
    """Return the rating of a player who took these shares of each round from players with known ratings."""
    prior = _PRIOR / len(ratings)
    rounds = np.array([len(each) + 2 * prior for each in points])
    taken = np.array([each.sum() + prior for each in points])
    centre = float(np.mean(ratings))
    strength, *_ = _fit(np.ones((len(rounds), 1)), (centre - np.array(ratings)) / _ELO, rounds, taken)
    return centre + _ELO * strength.item()


def _fit(
    design: np.ndarray, offsets: np.ndarray, rounds: np.ndarray, taken: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit a logistic regression by Newton's method, in which each match is a row of `design`.

    Returns the strengths, each match's expected share, and the inverse of the Fisher information.
    """
    strengths = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(-(design @ strengths + offsets)))
        inverse = np.linalg.pinv((design.T * rounds * expected * (1 - expected)) @ design, 1e-12, True)
        step = inverse @ design.T @ (taken - rounds * expected)
        if (size := np.abs(step).max()) < 1e-9:
            return strengths, expected, inverse
        strengths += step / max(size, 1)  # A whole step may overshoot where a match is lopsided.
    raise ArithmeticError("the ratings did not converge.")
