import pytest

from rlrun.envs.search.envs import Trial
from rlrun.envs.search.pruning import bars, forecast


def trials(sign, *curves):
    return [Trial([], {}, sign * curve[-1], reports=[sign * each for each in curve]) for curve in curves]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bar_is_the_median_unless_the_best_trial_was_slower(sign):
    known = trials(sign, [1, 6, 9], [3, 4, 5], [4, 5, 7])
    assert bars(known[:2], sign) == []
    assert bars(known, sign) == [
        sign * 1,
        sign * 5,
    ]  # The last report has none, since nothing is left to save.
    assert bars([*known, Trial([], {}, 0.0, reports=[0.0], forecast=0.0), Trial([], {}, None)], sign) == bars(
        known, sign
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_forecast_adds_the_median_gain_and_never_beats_the_median(sign):
    known = trials(sign, [1, 6, 9], [3, 4, 5], [4, 5, 7])
    assert forecast([0.0], known, sign) == sign * 3
    assert forecast([0.0, sign * 5.5], known, sign) == sign * 7
