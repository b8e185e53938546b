"""The estimate, against the exact values of small tabular tasks."""

from dataclasses import replace

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from rlrun.engine.estimation import estimate as module
from rlrun.engine.estimation.decisions import NO_ACTION, Decisions
from rlrun.engine.estimation.estimate import Estimator

STATES, GAMMA = 4, 0.9
_RNG = np.random.default_rng(1)
MOVES, PAYS = _RNG.dirichlet(np.ones(STATES), (STATES, 2)), _RNG.uniform(0, 2, (STATES, 2))
BEST = PAYS.argmax(1)


@pytest.fixture(autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


def policy(actions):
    return lambda observations: np.eye(2)[actions[observations.argmax(1)]]


def played(seed, episodes=200, steps=10, end=0.0, second=0.5, pays=PAYS):
    """Every episode starts in state 0. Action 1 has the chance `second`, and action 0 may `end` it."""
    rng, state, rows = np.random.default_rng(seed), np.zeros(episodes, int), []
    limits = np.broadcast_to(steps, episodes)
    for _ in range(limits.max()):
        action = (rng.random(episodes) < np.broadcast_to(second, STATES)[state]).astype(int)
        reward, ends = rng.normal(pays[state, action], 0.5), rng.random(episodes) < end * (action == 0)
        rows.append((state, action, reward, ends))
        state = (rng.random((episodes, 1)) > MOVES[state, action].cumsum(1)).sum(1)
    states, actions, rewards, ends = (np.transpose(each) for each in zip(*rows, strict=True))
    kept = (ends.cumsum(1) - ends == 0) & (np.arange(limits.max()) < limits[:, None])
    return Decisions(
        np.eye(STATES)[states[kept]], actions[kept], rewards[kept], kept.sum(1), (ends & kept).any(1)
    )


def exact(actions, weights, end=0.0, moves=MOVES, pays=PAYS):
    at, total, every = np.eye(STATES)[0], 0.0, np.arange(STATES)
    for step, weight in enumerate(weights):
        total += GAMMA**step * weight * at @ pays[every, actions]
        at = (at * (1 - end * (actions == 0))) @ moves[every, actions]
    return total


def test_on_a_table_the_corrected_fit_is_dynamic_programming_on_the_counts():
    data = played(0)
    states, moves = data.observations.argmax(1), np.zeros((STATES, 2, STATES))
    early = np.flatnonzero(data.step < 9)
    np.add.at(moves, (states[early], data.actions[early], states[early + 1]), 1)
    pays = np.array(
        [[data.rewards[(states == s) & (data.actions == a)].mean() for a in (0, 1)] for s in range(4)]
    )
    expected = exact(BEST, np.ones(10), moves=moves / moves.sum(2, keepdims=True), pays=pays)
    found = Estimator(data, GAMMA).findings(policy(BEST))
    assert found.corrected.value == pytest.approx(expected, rel=1e-3)
    assert found.logged.value == pytest.approx((data.rewards.reshape(-1, 10) @ GAMMA ** np.arange(10)).mean())


def test_the_error_is_that_of_the_whole_fit_though_all_episodes_start_alike():
    found = [Estimator(played(seed, 60, end=0.1), GAMMA)(policy(BEST)) for seed in range(60)]
    truth = exact(BEST, np.ones(10), end=0.1)
    assert sum(each.low <= truth <= each.high for each in found) >= 54
    spread = np.std([each.mean_return for each in found])
    assert 0.75 < np.mean([each.standard_error for each in found]) / spread < 1.5


@pytest.mark.parametrize(
    ("steps", "end", "weights"),
    [
        (2, 0.3, [1, 1]),  # Half of the rows have no next one, unless they end.
        (np.repeat([2, 4], 2500), 0.3, [1, 1, 0.5, 0.5]),
        (40, 0.5, np.ones(200)),  # The policy outlasts every logged episode.
    ],
)
def test_a_cut_limits_the_horizon_and_is_no_end(steps, end, weights):
    actions = np.array([0, 1, 1, 1])
    found = Estimator(played(0, 5000, steps, end), GAMMA)(policy(actions))
    assert found.mean_return == pytest.approx(exact(actions, weights, end), rel=0.04)
    assert (found.horizon, found.doubts) == (len(weights) if len(weights) < 200 else None, [])


def test_an_end_that_all_episodes_share_is_a_time_limit():
    data = played(0)
    ended = replace(data, terminated=np.ones(200, bool))
    assert Estimator(ended, GAMMA)(policy(BEST)) == Estimator(data, GAMMA)(policy(BEST))


def test_a_final_observation_is_no_decision():
    data = played(0, 2000, steps=3)
    data = replace(data, actions=np.where(data.step == 2, NO_ACTION, data.actions))
    found = Estimator(data, GAMMA)(policy(BEST))
    assert (found.horizon, found.doubts) == (2, [])
    assert found.mean_return == pytest.approx(exact(BEST, [1, 1]), rel=0.03)


def test_blocks_and_the_units_of_rewards_change_little(monkeypatch):
    data = played(0)
    whole = Estimator(data, GAMMA)(policy(BEST))
    moved = Estimator(replace(data, rewards=1e6 + 1e3 * data.rewards), GAMMA)(policy(BEST))
    offset = 1e6 * sum(GAMMA ** np.arange(10))
    assert (moved.low - offset, moved.high - offset) == pytest.approx(
        (1e3 * whole.low, 1e3 * whole.high), rel=0.01
    )
    monkeypatch.setattr(module, "_BLOCK_ROWS", 700)
    blocks = Estimator(data, GAMMA)(policy(BEST))
    assert blocks.mean_return == pytest.approx(whole.mean_return, rel=0.01)
    assert blocks.standard_error == pytest.approx(whole.standard_error, rel=0.15)


def hidden_cause(seed=0, count=4000):
    """Single decisions. Action 1 gains nothing, but it went mostly to customers who would pay anyway."""
    rng = np.random.default_rng(seed)
    is_keen = rng.random(count) < 0.5
    actions = (rng.random(count) < np.where(is_keen, 0.9, 0.1)).astype(int)
    ones, seen = np.ones(count, int), np.eye(STATES)[rng.integers(STATES, size=count)]
    return Decisions(seen, actions, is_keen * 1.0, ones, ones > 0, np.where(is_keen == actions, 0.9, 0.1))


def test_propensities_correct_for_what_the_observations_lack():
    data, always = hidden_cause(), policy(np.ones(STATES, int))
    assert Estimator(replace(data, propensities=None), GAMMA)(always).low > 0.85
    found = Estimator(data, GAMMA)(always)
    assert found.low < 0.5 < found.high < 0.6 and not found.improves and not found.doubts


@pytest.mark.parametrize("stated", [0.2, 0.95])
def test_propensities_that_the_table_contradicts_give_no_confident_number(stated):
    data = played(0)
    found = Estimator(replace(data, propensities=np.full(2000, stated)), GAMMA)(policy(BEST))
    assert any("propensities" in doubt for doubt in found.doubts) and not found.improves
    assert not Estimator(replace(data, propensities=np.full(2000, 0.5)), GAMMA)(policy(BEST)).doubts


def test_a_gain_is_claimed_where_there_is_one_and_seldom_otherwise():
    assert Estimator(played(0), GAMMA)(policy(BEST)).improves
    assert Estimator(played(0), GAMMA)(policy(1 - BEST)).gain_high < 0
    same = np.ones((STATES, 2))
    assert (
        sum(Estimator(played(seed, 60, pays=same), GAMMA)(policy(BEST)).improves for seed in range(20)) <= 2
    )


def test_logs_that_never_explore_support_only_themselves():
    data = played(0, second=1 - BEST)
    own = Estimator(data, GAMMA)(policy(1 - BEST))
    assert (own.unsupported, own.doubts, own.improves) == (0, [], False)
    assert own.low < exact(1 - BEST, np.ones(10)) < own.high
    other = Estimator(data, GAMMA)(policy(np.where(np.arange(STATES) == 0, BEST, 1 - BEST)))
    assert 0.15 < other.unsupported < 0.6 and "unsupported" in other.doubts[0] and not other.improves
    assert other.low < 0 and other.high > 15 and "No confident estimate" in other.describe()[0]


def test_few_episodes_and_an_unobserved_trend_give_no_confident_number():
    assert "there are 5" in Estimator(played(0, 5, 200), GAMMA)(policy(BEST)).doubts[0]
    data = played(0, steps=30)
    found = Estimator(replace(data, rewards=data.rewards + 0.1 * data.step), GAMMA)(policy(BEST))
    assert "such as the time" in found.doubts[0] and not found.improves


def tempted(episodes=300, steps=10, tires=0.0, ends=0.0):
    """Action 1 pays 1 more. It costs `tires` at the next step, and `ends` episodes that are marked as cut."""
    rng = np.random.default_rng(0)
    states, actions = rng.integers(STATES, size=(episodes, steps)), rng.integers(2, size=(episodes, steps))
    rewards = rng.normal(2 + actions - tires * np.pad(actions, ((0, 0), (1, 0)))[:, :-1], 0.5)
    stops = rng.random(actions.shape) < np.broadcast_to(ends, 2)[actions]
    kept = stops.cumsum(1) - stops == 0
    seen, halves = np.eye(STATES)[states[kept]], np.full(kept.sum(), 0.5)
    return Decisions(seen, actions[kept], rewards[kept], kept.sum(1), np.zeros(episodes, bool), halves)


ALWAYS = policy(np.ones(STATES, int))


@pytest.mark.parametrize("has_propensities", [True, False])
@pytest.mark.parametrize(
    ("breach", "doubt"),
    [({"tires": 1.5}, "later effects"), ({"ends": (0, 0.3)}, "cut more often"), ({"ends": 0.15}, None)],
)
def test_unseen_effects_and_unmarked_ends_give_no_confident_number(breach, doubt, has_propensities):
    data = tempted(**breach)
    found = Estimator(data if has_propensities else replace(data, propensities=None), GAMMA)(ALWAYS)
    assert [doubt in each for each in found.doubts] == ([True] if doubt else [])
    assert found.improves == (doubt is None)


def test_the_interval_allows_for_unmarked_ends_that_are_too_few_for_a_doubt():
    found = Estimator(tempted(100, ends=(0.02, 0.08)), GAMMA)(ALWAYS)
    truth = 3 * sum((0.92 * GAMMA) ** np.arange(10))
    assert not found.doubts and found.low < truth < found.mean_return - 3 * found.standard_error


def test_an_observation_from_after_the_decision_contradicts_the_propensities():
    data = tempted()
    hint = data.actions + np.random.default_rng(1).normal(0, 0.7, len(data.actions))
    leaky = replace(data, observations=np.column_stack([data.observations, hint]))
    [doubt] = Estimator(leaky, GAMMA)(lambda seen: ALWAYS(seen[:, :STATES])).doubts
    assert "known before the decision" in doubt


def single(observations, actions, rewards):
    ones = np.ones(len(actions), int)
    return Estimator(Decisions(observations, actions.astype(int), rewards, ones, ones > 0), GAMMA)


def always(observations):
    return np.tile([0.0, 1.0], (len(observations), 1))


def test_a_pattern_that_the_fit_misses_is_no_gain():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=(2000, 12))
    keen = np.sin(2 * seen[:, 0])
    estimator = single(seen, (keen > 0) ^ (rng.random(2000) < 0.1), rng.normal(keen, 0.5))
    assert "misses a pattern" in estimator(always).doubts[0]
    # A policy whose values show which columns matter lets the fit find the pattern.
    found = estimator(lambda seen: always(seen) + seen[:, :1])
    assert found.low < 0 < found.high and not found.improves


def test_being_spared_a_rare_loss_by_luck_is_no_gain():
    rows = np.arange(1000)
    found = single(np.zeros((1000, 1)), rows % 2, -100.0 * np.isin(rows, [0, 2, 4, 6, 8]))(always)
    assert found.low < -0.2 and not found.improves


def test_a_policy_that_leaves_the_logged_states_gives_no_confident_number():
    rng = np.random.default_rng(0)
    actions, places = (rng.random((50, 20)) < 0.3) * 1, np.zeros((50, 20))
    for step in range(19):
        places[:, step + 1] = rng.normal(0.9 * places[:, step] + actions[:, step], 0.1)
    rewards = rng.normal(places - 20 * (places > 6.5)).ravel()
    data = Decisions(places.reshape(-1, 1), actions.ravel(), rewards, np.full(50, 20), np.zeros(50, bool))
    assert any("hardly reached" in doubt for doubt in Estimator(data, 0.97)(always).doubts)


def test_the_split_follows_from_the_episodes_whatever_their_order():
    data = played(0, end=0.1)
    parts = data.in_own_order().split(0.3, 0.2)
    others = data.take(np.arange(200)[::-1]).in_own_order().split(0.3, 0.2)
    assert [len(part.sizes) for part in parts] == [60, 40, 100]
    np.testing.assert_equal([part.rewards for part in parts], [part.rewards for part in others])
    np.testing.assert_equal(np.sort(np.concatenate([part.rewards for part in parts])), np.sort(data.rewards))
