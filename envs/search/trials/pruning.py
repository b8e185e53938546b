"""Pruning ends a trial once it is behind what the complete ones had by then (after Golovin et al. 2017)."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

import numpy as np

from .trial import Trial

_FEWEST_COMPLETE = 3
_QUANTILES = (1 / 2, 2 / 3, 3 / 4)
"""How many of the complete trials a trial must keep up with at each rung. The last holds from then on."""


class Pruned(BaseException):
    """Raised into an objective to end its trial. It is no `Exception`, or it would pass for a failure."""


class Bars(NamedTuple):
    """What a trial must reach to go on. The scores are signed, so that higher is better."""

    by_rung: Sequence[float] = ()
    """Rung k is at report 2**k."""
    record: float = 0.0
    """The best final score so far. A trial that reports a better one is never pruned."""
    sign: int = 1

    def prune(self, reports: Sequence[float]) -> bool:
        rung = len(reports).bit_length() - 1
        if len(reports) != 2**rung or rung >= len(self.by_rung) or self.sign * reports[-1] > self.record:
            return False
        return self.sign * _level(reports, rung) < self.by_rung[rung]


def _level(reports: Sequence[float], rung: int) -> float:
    """Return the mean of the reports since the rung before, which noise moves less than any one of them."""
    return fmean(reports[2**rung // 2 : 2**rung])


def bars(trials: Sequence[Trial], sign: int) -> Bars:
    """Set the bars by the complete trials. `sign` is 1 if higher scores are better, and else -1.

    No bar is above the best trial's own level then, so a trial which starts as slowly as that one goes on.
    """
    curves = _complete(trials)
    best, found = max(curves, key=lambda curve: sign * curve[-1], default=[0.0]), []
    for rung in range((len(best) - 1).bit_length()):
        peers = [sign * _level(curve, rung) for curve in curves if 2**rung < len(curve)]
        if len(peers) < _FEWEST_COMPLETE:
            break
        quantile = _QUANTILES[min(rung, len(_QUANTILES) - 1)]
        bar = min(float(np.quantile(peers, quantile)), sign * _level(best, rung))
        must_beat = rung >= 2 and bar > min(peers)  # A trial that still only ties is repeating a known one.
        found.append(math.nextafter(bar, math.inf) if must_beat else bar)
    return Bars(found, sign * best[-1], sign)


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
