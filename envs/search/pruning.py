"""Median pruning (Golovin et al. 2017): a trial ends once it is behind what the complete ones had by then."""

from collections.abc import Sequence
from statistics import median

from .envs import Trial

_FEWEST_COMPLETE = 3


class Pruned(BaseException):
    """Raised into an objective to end its trial. It is no `Exception`, or it would pass for a failure."""


def bars(trials: Sequence[Trial], sign: int) -> list[float]:
    """Return the score that each report must reach. `sign` is 1 if higher scores are better, and else -1.

    A bar is the median of the complete trials, or the best trial's score then if that is worse, so that a
    trial which starts as slowly as the best one did goes on.
    """
    complete = _complete(trials)
    if len(complete) < _FEWEST_COMPLETE:
        return []
    best, found = max(complete, key=lambda reports: sign * reports[-1]), []
    for time, score in enumerate(best[:-1]):
        if (
            len(peers := [sign * reports[time] for reports in complete if time < len(reports) - 1])
            < _FEWEST_COMPLETE
        ):
            break
        found.append(sign * min(median(peers), sign * score))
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
