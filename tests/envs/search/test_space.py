from collections import Counter

import numpy as np
import pytest

from rlrun.envs.search.objectives.functions import FUNCTIONS
from rlrun.envs.search.section.space import Parameter
from rlrun.envs.search.space import Space

SPACE = Space(
    {
        "x": Parameter(low=-2, high=6),
        "lr": Parameter(low=1e-5, high=1e-1, log=True),
        "n": Parameter(low=1, high=4, type="int"),
        "width": Parameter(low=1, high=1000, type="int", log=True),
        "c": Parameter(choices=[1, True, "a", None, [2, 3]]),
    }
)


def test_the_ends_are_exact_and_the_middle_is_by_the_scale():
    assert SPACE.decode([0] * 5) == {"x": -2, "lr": 1e-5, "n": 1, "width": 1, "c": 1}
    assert SPACE.decode([1] * 5) == {"x": 6, "lr": 0.1, "n": 4, "width": 1000, "c": [2, 3]}
    assert SPACE.decode([0.5] * 5) == {"x": 2, "lr": pytest.approx(1e-3), "n": 2, "width": 22, "c": "a"}


def test_each_int_and_choice_gets_an_equal_share():
    trials = [SPACE.decode([unit] * 5) for unit in (np.arange(100) + 0.5) / 100]
    assert Counter(trial["n"] for trial in trials) == dict.fromkeys([1, 2, 3, 4], 25)
    assert set(Counter(repr(trial["c"]) for trial in trials).values()) == {20}


def test_encoding_a_trial_gives_its_snapped_point():
    points = np.random.default_rng(0).random((200, 5))
    for point, snapped in zip(points.tolist(), SPACE.snap(points), strict=True):
        params = SPACE.decode(point)
        encoded, typed = SPACE.encode(params)
        assert encoded == pytest.approx(snapped) and repr(typed) == repr(params)
        assert encoded[2:] == snapped[2:].tolist()  # Exactly, or a known trial would pass for a new one.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": 6.1}, "x 6.1 is outside -2 to 6"),
        ({"lr": 0}, "outside"),
        ({"lr": 9.999e-6}, "outside"),
        ({"x": True}, "not a number"),
        ({"x": float("nan")}, "not a number"),
        ({"n": 1.5}, "whole"),
        ({"c": "b"}, "none of its choices"),
        ({"y": 1}, "not a parameter"),
    ],
)
def test_a_trial_outside_the_space_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        SPACE.encode(SPACE.decode([0.5] * 5) | change)


@pytest.mark.parametrize(
    ("name", "point", "value"),
    [
        ("branin", [np.pi, 2.275], 0.397887),
        ("branin", [9.42478, 2.475], 0.397887),
        ("hartmann6", [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
        ("hartmann4", [0.187395, 0.194152, 0.557918, 0.264780], 0.839 * -3.134494 - 1.1),
        ("styblinski_tang", [-2.903534] * 3, 3 * -39.16617),
    ],
)
def test_the_functions_have_their_published_minima(name, point, value):
    assert FUNCTIONS[name](np.array(point)) == pytest.approx(value, abs=2e-5)
