import pytest

from rlrun.envs.search.pruning import bars, forecast
from rlrun.envs.search.trial import Trial


def trials(sign, *curves):
    return [Trial([], {}, sign * curve[-1], reports=[sign * each for each in curve]) for curve in curves]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bar_tightens_with_time_but_never_passes_the_best_trials_score(sign):
    steady = trials(sign, *([score] * 4 for score in (0, 3, 6, 9, 12)))
    found = bars(steady, sign)
    assert found == pytest.approx([sign * 6, sign * 8, sign * 9]) and sign * found[2] > 9
    assert (
        bars([*steady, Trial([], {}, 0.0, reports=[0.0], forecast=0.0), Trial([], {}, None)], sign) == found
    )
    assert bars(steady[:2], sign) == []
    assert bars(trials(sign, [1, 9], [3, 5], [4, 7]), sign) == [sign]
    assert bars(trials(sign, [1, 1, 1, 2], [1, 1, 1, 3], [1, 1, 1, 4]), sign) == [sign] * 3


@pytest.mark.parametrize("sign", [1, -1])
def test_a_forecast_adds_the_median_gain_and_never_beats_the_median(sign):
    known = trials(sign, [1, 6, 9], [3, 4, 5], [4, 5, 7])
    assert forecast([0.0], known, sign) == sign * 3
    assert forecast([0.0, sign * 5.5], known, sign) == sign * 7
