"""The tests behind a verdict: a rank test for each pair of groups, corrected for the number of pairs."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import combinations
from typing import NamedTuple, TypeVar

import numpy as np

from .statistics import CONFIDENCE, ENOUGH_SEEDS, Tasks, wins

ALPHA = round(1 - CONFIDENCE, 12)
"""The chance that a comparison of equal groups has any verdict of `better` or `worse`."""
BASELINE_SHARE = 0.8
"""The share of `ALPHA` that goes to the pairs with the baseline, which are those that the table shows."""
_MOST_GROUPS_IN_PAIRS = 12
_MOST_EXACT_WORK = 5e7
"""Roughly the additions that an exact test may take. This allows 59 runs against 59."""


G = TypeVar("G")


class Verdict(NamedTuple):
    p_value: float
    p_adjusted: float | None
    """The p-value after correcting for the number of pairs. A pair with too few seeds has none."""
    verdict: str


def pairs_to_test(others: Sequence[G], baseline: G) -> list[tuple[G, G]]:
    """Pair each other group with the baseline and, if the groups are few, with each other."""
    among_others = combinations(others, 2) if len(others) < _MOST_GROUPS_IN_PAIRS else ()
    return [*((group, baseline) for group in others), *among_others]


def verdicts(pairs: Sequence[tuple[Tasks, Tasks]], with_baseline: Sequence[bool]) -> list[Verdict]:
    """Say of each pair whether its first group is better. Higher scores are better.

    The chance that any pair of equal groups is called `better` or `worse` is at most `ALPHA`.
    """
    found = [Verdict(rank_test(own, other), None, "too few seeds") for own, other in pairs]
    tested = [at for at, (own, other) in enumerate(pairs) if min(map(len, [*own, *other])) >= ENOUGH_SEEDS]
    corrected = adjusted([found[at].p_value for at in tested], [with_baseline[at] for at in tested])
    for at, p_adjusted in zip(tested, corrected, strict=True):
        verdict = "unclear"
        if p_adjusted < ALPHA:
            lead = sum(_ranking(own, other).lead for own, other in zip(*pairs[at], strict=True))
            verdict = "better" if lead > 0 else "worse"
        found[at] = Verdict(found[at].p_value, p_adjusted, verdict)
    return found


class _Ranking(NamedTuple):
    """Two groups' runs on one task, ranked together."""

    own: int
    other: int
    ties: tuple[int, ...]
    """How many runs share each distinct score, from the lowest."""
    lead: float
    """The share of all pairs of runs that the first group wins, less one half."""

    @property
    def pairs(self) -> int:
        return self.own * self.other


def rank_test(tasks: Tasks, others: Tasks) -> float:
    """Return the two-sided p-value of the Mann-Whitney test, stratified by task.

    The test is exact, ties included: it counts the ways to deal each task's scores to the two groups. Where
    the runs are too many for that, they are enough for the normal approximation.
    """
    rankings = [_ranking(own, other) for own, other in zip(tasks, others, strict=True)]
    work = sum((min(each.own, each.other) * (each.own + each.other)) ** 2 for each in rankings)
    work += (len(rankings) - 1) ** 2 * max(each.pairs for each in rankings) ** 2
    return _exact(rankings) if work <= _MOST_EXACT_WORK else _approximate(rankings)


def _ranking(own: np.ndarray, other: np.ndarray) -> _Ranking:
    ties = np.unique(np.concatenate([own, other]), return_counts=True)[1]
    return _Ranking(len(own), len(other), tuple(ties.tolist()), float(wins(own, other).mean()) - 0.5)


def _exact(rankings: Sequence[_Ranking]) -> float:
    """Return the exact p-value.

    Each task weighs the same, so the tasks' leads are rounded to the finest of their grids and added.
    """
    half = max(each.pairs for each in rankings)
    chances, observed = [], 0
    for each in rankings:
        places = np.rint(np.arange(-each.pairs, each.pairs + 1) * half / each.pairs).astype(int)
        chances.append(np.bincount(places + half, _null_distribution(each.own, each.other, each.ties)))
        observed += places[round((2 * each.lead + 1) * each.pairs)]
    total = reduce(np.convolve, chances)
    distances = np.abs(np.arange(len(total)) - half * len(rankings))
    return min(1.0, float(total[distances >= abs(observed)].sum())) if observed else 1.0


@lru_cache(1024)
def _null_distribution(own: int, other: int, ties: tuple[int, ...]) -> np.ndarray:
    """Return [2 * own * other + 1]: the chance of each value of twice the first group's U, between equals."""
    if own > other:  # The work grows with the square of the group that is counted.
        return _null_distribution(other, own, ties)[::-1]
    twice_ranks = np.repeat(2 * np.cumsum(ties) - ties - 1, ties)  # From 0. Tied runs share their mean rank.
    lowest = own * (own - 1)
    # ways[k, s] counts the choices of k of the runs so far whose doubled ranks add up to s.
    ways = np.zeros((own + 1, lowest + 2 * own * other + 1))
    ways[0, 0] = 1
    for rank in twice_ranks.tolist():
        end = min(own * rank + 1, ways.shape[1])
        ways[1:, rank:end] += ways[:-1, : end - rank]
    return ways[own, lowest:] / ways[own].sum()


def _approximate(rankings: Sequence[_Ranking]) -> float:
    """Return the p-value by the normal approximation.

    Ties widen the steps between the values of U, so the correction for continuity is half the widest.
    """
    variance = half_step = 0.0
    for each in rankings:
        ties, total = np.array(each.ties, float), each.own + each.other
        variance += (total + 1 - (ties**3 - ties).sum() / total / (total - 1)) / 12 / each.pairs
        half_step = max(half_step, (ties[1:] + ties[:-1]).max(initial=0) / 4 / each.pairs)
    lead = abs(sum(each.lead for each in rankings))
    return math.erfc(max(0, lead - half_step) / math.sqrt(2 * variance)) if half_step else 1.0


def adjusted(p_values: Sequence[float], with_baseline: Sequence[bool]) -> list[float]:
    """Correct the p-values of all pairs of groups for their number, by Holm's (1979) weighted method."""
    shown, values = np.array(with_baseline, bool), np.array(p_values, float)
    shares = np.where(shown, BASELINE_SHARE, 1 - BASELINE_SHARE)
    weights = shares / np.where(shown, shown.sum(), (~shown).sum())
    order = np.argsort(values / weights, kind="stable")
    left = weights[order][::-1].cumsum()[::-1]
    values[order] = np.maximum.accumulate(values[order] * (left / weights[order])).clip(max=1)
    return values.tolist()
