import numpy as np
import pytest

from rlrun.envs.search.trials.pruning import bars, forecast
from rlrun.envs.search.trials.trial import Trial


def trials(sign, *curves):
    return [Trial([], {}, sign * curve[-1], reports=[sign * each for each in curve]) for curve in curves]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bar_tightens_with_time_but_never_passes_the_best_trials_level(sign):
    steady = trials(sign, *([score] * 8 for score in (0, 3, 6, 9, 12)))
    found = bars(steady, sign)
    assert found.by_rung == pytest.approx([6, 8, 9]) and found.by_rung[2] > 9
    pruned_at = [count for count in range(1, 9) if found.prune([sign * 7] * count)]
    assert pruned_at == [2, 4] and not found.prune([0, 0, 0, sign * 13])
    assert (
        bars([*steady, Trial([], {}, 0.0, reports=[0.0], forecast=0.0), Trial([], {}, None)], sign) == found
    )
    assert bars(steady[:2], sign).by_rung == []
    assert bars(trials(sign, [1, 9], [3, 5], [4, 7]), sign).by_rung == [1]
    assert bars(trials(sign, *([1, 1, 1, 1, last] for last in (2, 3, 4))), sign).by_rung == [1] * 3


def test_noise_in_many_reports_seldom_prunes_a_better_trial():
    rng, course, pruned = np.random.default_rng(0), np.linspace(0, 50, 100), 0
    for _ in range(200):
        found = bars(trials(1, *(course + rng.normal(size=(4, 100)))), 1)
        better = course + 2 + rng.normal(size=100)
        pruned += any(found.prune(better[:count]) for count in range(1, 101))
    assert pruned < 20


@pytest.mark.parametrize("sign", [1, -1])
def test_a_forecast_adds_the_median_gain_and_never_beats_the_median(sign):
    known = trials(sign, [1, 6, 9], [3, 4, 5], [4, 5, 7])
    assert forecast([0.0], known, sign) == sign * 3
    assert forecast([0.0, sign * 5.5], known, sign) == sign * 7
