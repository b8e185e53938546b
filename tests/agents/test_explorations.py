"""ez-greedy and Boltzmann exploration against the distributions that define them."""

from itertools import groupby

import numpy as np
import pytest
from agent_kit import config_and_code
from scipy.special import softmax

from rlrun.core.config.fields import with_value
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory


def exploration(envs, actions, epsilon=0.0, **keys):
    config, code = config_and_code(exploration=keys, epsilon=epsilon)
    return DqnFactory(
        with_value(config, "env.count", envs), code, Spaces((1,), "float32", actions)
    ).exploration()


def test_ez_greedy_holds_an_action_for_a_zeta_distributed_time():
    explore, rng = exploration(4000, 10**9, 1.0, kind="ez_greedy", longest=5), np.random.default_rng(0)
    actions = np.stack([explore(np.zeros((4000, 1)), None, 0, rng) for _ in range(6)], 1)
    lengths = [len(list(next(groupby(row))[1])) for row in actions.tolist()]
    first = 6 / np.pi**2 / np.arange(1, 5) ** 2
    np.testing.assert_allclose(np.bincount(lengths)[1:] / 4000, [*first, 1 - first.sum()], atol=0.02)


def test_ez_greedy_starts_to_explore_with_probability_epsilon():
    explore, values = exploration(8000, 4, 0.4, kind="ez_greedy"), np.tile([0, 0, 1, 0], (8000, 1))
    shares = np.bincount(explore(values, None, 0, np.random.default_rng(0))) / 8000
    np.testing.assert_allclose(shares, [0.1, 0.1, 0.7, 0.1], atol=0.015)


def test_ez_greedy_lets_go_at_an_episodes_end_and_of_an_illegal_action():
    explore, values = exploration(3, 3, kind="ez_greedy"), np.tile([0, 0, 1], (3, 1))
    explore.load_state({"held": [1, 1, 1], "steps_left": [2, 9, 9]})
    explore.start_episode(1)
    masks, rng = np.array([[1, 1, 1], [1, 1, 1], [1, 0, 1]], bool), np.random.default_rng(0)
    steps = [explore(values, mask, 0, rng).tolist() for mask in (masks, None, None)]
    assert steps == [[1, 2, 2], [1, 2, 2], [2, 2, 2]]


@pytest.mark.parametrize(("step", "temperature"), [(0, 2.0), (75, 0.5), (100, 1e-9)])
def test_boltzmann_draws_legal_actions_by_their_softmax(step, temperature):
    explore = exploration(1, 4, kind="boltzmann", temperature={"start": 2, "end": 0, "steps": 100})
    values, legal = np.array([1000.0, 1001.0, 2000.0, 999.5]), np.array([True, True, False, True])
    actions = explore(np.tile(values, (20000, 1)), np.tile(legal, (20000, 1)), step, np.random.default_rng(0))
    expected = softmax(np.where(legal, values, -np.inf) / temperature)
    np.testing.assert_allclose(np.bincount(actions, minlength=4) / 20000, expected, atol=0.01)
