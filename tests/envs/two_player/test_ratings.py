import math
from itertools import combinations

import numpy as np
import pytest

from rlrun.envs.two_player.ratings import performance, rate


def simulated(strengths, rounds, draws, rng):
    """Each game is drawn with a chance of up to `draws`, and its expected points are those of Elo's model."""
    points = {}
    for one, other in combinations(range(len(strengths)), 2):
        expected = 1 / (1 + 10 ** ((strengths[other] - strengths[one]) / 400))
        drawn = draws * 2 * min(expected, 1 - expected)
        chances = [expected - drawn / 2, drawn, 1 - expected - drawn / 2]
        points[one, other] = rng.choice([1, 0.5, 0], (rounds, 2), p=chances).mean(1)
    return points


def test_three_points_in_four_are_191_elo():
    ratings, margins = rate(2, {(0, 1): np.tile([1, 1, 1, 0], 2500)})
    assert ratings == pytest.approx(np.array([1, -1]) * 200 * math.log10(3), abs=0.02)
    assert margins == pytest.approx(1.96 * 200 / math.log(10) / math.sqrt(10_000 * 3 / 16), rel=1e-3)
    assert performance([100, 100], [np.tile([1, 0.5], 5000)] * 2) == pytest.approx(290.85, abs=0.02)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("strengths", "rounds", "draws"),
    [
        ([-50, 50], 50, 0),
        ([-300, -100, 0, 400], 50, 0),
        ([-100, 0, 100], 50, 0.7),
        ([-150, 0, 50, 100], 10, 0.2),
    ],
)
def test_the_intervals_cover_known_strengths_at_about_their_rate(strengths, rounds, draws):
    rng = np.random.default_rng(0)
    ratings, margins = np.stack(
        [rate(len(strengths), simulated(strengths, rounds, draws, rng)) for _ in range(500)], 1
    )
    assert ratings.mean(0) == pytest.approx(strengths, abs=8)
    assert 0.93 < (abs(ratings - strengths) <= margins).mean() < 0.975


@pytest.mark.parametrize("rounds", [1, 50, 500_000])
def test_players_who_never_lose_or_never_win_have_finite_ratings(rounds):
    ratings, margins = rate(6, dict.fromkeys(combinations(range(6), 2), np.ones(rounds)))
    assert np.isfinite(margins).all() and (margins > 100).all() and (np.diff(ratings) < 0).all()
    assert 2000 < performance([0, 2000], [np.ones(rounds)] * 2) < 6000
