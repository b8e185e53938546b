"""Pruning ends a trial once it is behind what the complete ones had by then (after Golovin et al. 2017)."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from .trial import Trial

_FEWEST_COMPLETE = 3
_TIES_PASS = 2
"""For this many reports, a tie with the bar passes. A trial that still only ties is repeating a known one."""


class Pruned(BaseException):
    """Raised into an objective to end its trial. It is no `Exception`, or it would pass for a failure."""


def bars(trials: Sequence[Trial], sign: int) -> list[float]:
    """Return the score that each report must reach. `sign` is 1 if higher scores are better, and else -1.

    At the first report half of the complete trials would pass, at the second a third, and so on. A bar is
    never above the best trial's own score then, so a trial which starts as slowly as that one did goes on.
    """
    curves = [[sign * score for score in reports] for reports in _complete(trials)]
    best, found = max(curves, key=lambda curve: curve[-1], default=[]), []
    for time, score in enumerate(best[:-1]):
        if len(peers := [curve[time] for curve in curves if time < len(curve) - 1]) < _FEWEST_COMPLETE:
            break
        bar = min(float(np.quantile(peers, 1 - 1 / (time + 2))), score)
        must_beat = time >= _TIES_PASS and bar > min(peers)
        found.append(sign * (math.nextafter(bar, math.inf) if must_beat else bar))
    return found


def forecast(reports: Sequence[float], trials: Sequence[Trial], sign: int) -> float:
    """Return the final score to expect of a pruned trial, had it gained what complete ones did from there.

    It is never better than their median, so the agent does not take a pruned trial for a good one.
    """
    time = len(reports) - 1
    peers = [each for each in _complete(trials) if time < len(each)]
    expected = reports[-1] + median(each[-1] - each[time] for each in peers)
    return sign * min(sign * expected, median(sign * each[-1] for each in peers))


def _complete(trials: Sequence[Trial]) -> list[Sequence[float]]:
    return [trial.reports for trial in trials if trial.reports and trial.is_complete]
