"""Telling from their rewards that agents are opponents, whom a mixer would teach to help each other."""

import math
from itertools import combinations

import numpy as np

from ...core.errors import RunError

REMEDY = (
    "A mixer trains all agents for the mean of their rewards. Set agent.mixer.kind=none for each to learn "
    "from its own. If they are meant to cooperate, set env.shared_reward=true."
)
_FEWEST_EPISODES, _FEWEST_TRANSFERS = 10, 3
_STANDARD_ERRORS = 4.5
"""How far below 0 a correlation must lie. A team has many pairs, and none may pass by chance."""


def opponents(rewards: np.ndarray, returns: np.ndarray) -> tuple[int, ...]:
    """Return agents of whom one gains what the others lose, or none.

    `rewards` [steps, agents] and `returns` [episodes, agents] are those of random play.
    """
    has_enough = len(returns) >= _FEWEST_EPISODES
    for pair in combinations(range(rewards.shape[1]), 2):
        if _are_transfers(*rewards[:, pair].T) or (has_enough and _are_opposed(returns[:, pair])):
            return pair
    return tuple(range(rewards.shape[1])) if has_enough and _share_left(returns) < 0.01 else ()


def may_be_opponents(rewards: np.ndarray, returns: np.ndarray) -> bool:
    """Whether more episodes of random play might show that some agents are."""
    if (np.ptp(rewards, axis=1) == 0).all():
        return False
    pairs = combinations(range(rewards.shape[1]), 2)
    has_both_signs = ((rewards.min(1) < 0) & (rewards.max(1) > 0)).any()
    return bool(has_both_signs) or any(_share_left(returns[:, pair]) < 0.8 for pair in pairs)


def _share_left(returns: np.ndarray) -> float:
    """Return the share of the returns' variance that is left in their sum. Independent ones leave all."""
    total = returns.var(0).sum()
    return float(returns.sum(1).var() / total) if total > 1e-12 * np.square(returns).mean() else 1.0


def _are_opposed(pair: np.ndarray) -> bool:
    """Whether two agents' returns mostly cancel. A small cost for another's large gain does not."""
    if _share_left(pair) >= 0.5:
        return False
    correlation = max(np.corrcoef(pair.T)[0, 1], -0.999999)
    return math.atanh(correlation) * math.sqrt(len(pair) - 3) < -_STANDARD_ERRORS


def _are_transfers(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether some rewards mostly come with their exact negative for the other agent, as a catch's do."""
    cancel = (one == -other) & (one != 0)
    if cancel.sum() < _FEWEST_TRANSFERS:
        return False
    return 2 * cancel.sum() >= (np.isin(one, one[cancel]) | np.isin(other, other[cancel])).sum()


class ZeroSumWatch:
    """Stops a run whose rewards were too rare for random play to show, and have all cancelled out since."""

    def __init__(self) -> None:
        self._cancelled, self._has_paid = 0, False

    def note(self, rewards: list[float], mean: float) -> None:
        if self._has_paid or not any(rewards):
            return
        self._has_paid = abs(mean) > 1e-9 * max(map(abs, rewards))
        self._cancelled += 1
        if self._cancelled >= _FEWEST_EPISODES and not self._has_paid:
            raise RunError(f"the agents' rewards always add up to 0, so they are opponents. {REMEDY}")
