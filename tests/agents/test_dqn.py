"""The agent around a learner: exploration, target updates, metrics and warnings."""

import copy

import numpy as np
import pytest
from agent_kit import HEADS, SPACES, TASK, config_and_code, differ, random_batch, run
from scipy.stats import chisquare

from rlrun.agents.exploration.base import greedy, random_option
from rlrun.agents.learners.compiled.learner import CompiledLearner
from rlrun.core.errors import RunError
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory

FOUR = Spaces((5,), "float32", 4, masked=True)
LEARNERS = {"compiled": {"backend": "compiled"}} | {name: {"head": head} for name, head in HEADS.items()}


def make_agent(spaces=SPACES, seed=0, **agent):
    return DqnFactory(*config_and_code(seed, **agent), spaces).algorithm()


def actor_at(agent, observations):
    actor = agent.make_actor(len(observations))
    for env, observation in enumerate(observations):
        actor.start_episode(env, observation)
    return actor


def ranking_agent(**agent):
    """Later actions have higher values, in every state."""
    agent = make_agent(FOUR, **agent)
    weights = agent.q_function.weights()
    weights["action.1.bias"].reshape(4, -1)[:, -1] = [0, 3, 6, 1000]
    agent.q_function.load_weights(weights)
    return agent


@pytest.mark.parametrize(("backend", "envs"), [("compiled", 1), ("torch", 50)])
@pytest.mark.parametrize(
    ("epsilon", "mask", "expected"),
    [
        (0.4, None, [0.1, 0.1, 0.1, 0.7]),
        (0.3, [1, 1, 1, 0], [0.1, 0.1, 0.8, 0]),
        (1.0, [0, 1, 0, 1], [0, 0.5, 0, 0.5]),
        ({"start": 1.0, "end": 0.2, "steps": 200}, [1, 0, 1, 0], [0.3, 0, 0.7, 0]),
    ],
)
def test_epsilon_greedy_frequencies(backend, envs, epsilon, mask, expected):
    agent, expected = ranking_agent(backend=backend, epsilon=epsilon), np.array(expected)
    actor, masks = (
        actor_at(agent, np.zeros((envs, 5), "f")),
        mask and np.tile(np.array(mask, bool), (envs, 1)),
    )
    actions = np.concatenate([actor.act(masks, 100).copy() for _ in range(5000 // envs)])
    counts = np.bincount(actions, minlength=4)
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], 5000 * expected[expected > 0]).pvalue > 1e-3


@pytest.mark.parametrize("agent", [*LEARNERS.values(), {"noisy": True}], ids=[*LEARNERS, "noisy"])
@pytest.mark.parametrize("epsilon", [0.0, 0.5])
def test_an_illegal_action_with_the_highest_value_is_never_played(agent, epsilon):
    agent, rng = ranking_agent(epsilon=epsilon, **agent), np.random.default_rng(0)
    batch = random_batch(rng, FOUR, 300)
    assert (agent.q_function.q_values(batch.observations).argmax(1) == 3).all()
    actions = actor_at(agent, batch.observations).act(batch.masks, 0)
    assert not batch.masks[:, 3].all() and batch.masks[np.arange(300), actions].all()


def test_the_edges_of_choosing_an_action():
    assert greedy(np.array([[9.0, -1e38, -1e38]]), np.array([[False, True, True]])).tolist() == [1]
    mask = np.array([False, True, True, False])
    assert [random_option(range(4), mask, draw) for draw in (0.0, 0.49, 0.5, 1.0)] == [1, 1, 2, 2]


def test_a_loaded_agent_explores_and_reports_as_the_saved_one_would():
    unbroken, restored = (make_agent(seed=seed, backend="compiled", epsilon=0.5) for seed in (0, 1))
    batch = random_batch(np.random.default_rng(0), size=64)
    actor_at(unbroken, batch.observations).act(None, 0)
    unbroken.learn(batch, 0)
    restored.load_state(copy.deepcopy(unbroken.state()))
    actors = [actor_at(agent, batch.observations) for agent in (unbroken, restored)]
    np.testing.assert_array_equal(*(actor.act(None, 1) for actor in actors))
    assert restored.metrics(1) == unbroken.metrics(1)


def test_metrics_are_means_since_the_last_call():
    agent = make_agent(backend="compiled", lr={"start": 0.1, "end": 0.0, "steps": 10}, epsilon=0.25)
    rng = np.random.default_rng(0)
    for updates in (3, 2):
        errors = [agent.learn(random_batch(rng), 0).mean() for _ in range(updates)]
        assert agent.metrics(5)["train/td_error"] == pytest.approx(np.mean(errors))
    assert agent.metrics(5) == {"train/epsilon": 0.25, "train/lr": 0.05}


@pytest.mark.parametrize("name", LEARNERS)
def test_the_first_step_of_adam_is_the_scheduled_learning_rate(name):
    agent = make_agent(lr={"start": 0.1, "end": 0.0, "steps": 10}, **LEARNERS[name])
    before = agent.q_function.weights()["action.1.bias"]
    agent.learn(random_batch(np.random.default_rng(0)), 8)
    assert abs(agent.q_function.weights()["action.1.bias"] - before).max() == pytest.approx(0.02, rel=1e-3)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("field", ["rewards", "observations", "next_observations"])
def test_a_nan_stops_training(name, field):
    batch = random_batch(np.random.default_rng(0))
    getattr(batch, field)[np.flatnonzero(batch.discounts)[0]] = np.nan
    with pytest.raises(RunError, match="loss is non-finite"):
        make_agent(**LEARNERS[name]).learn(batch, 0)


def test_polyak_follows_each_update_and_not_the_step_count():
    agent = make_agent(backend="compiled", target={"tau": 0.25})
    first = agent.q_function.weights()
    agent.learn(random_batch(np.random.default_rng(0)), 0)
    agent.advance(0, 10_000)
    online, target = agent.q_function.weights(), agent.state()["learner"]["target"]
    assert differ(first, online)
    for name in first:
        np.testing.assert_allclose(target[name], 0.75 * first[name] + 0.25 * online[name], atol=1e-7)


@pytest.mark.parametrize(("envs", "steps"), [(1, [501, 1002, 1503]), (4, [504, 1004, 1504])])
def test_the_target_period_counts_steps_and_not_updates(tmp_path, monkeypatch, envs, steps):
    syncs, sync = [], CompiledLearner.sync_target

    def noting_sync(self, tau):
        if updates := self.state()["updates"]:
            syncs.append((updates, tau))
        sync(self, tau)

    monkeypatch.setattr(CompiledLearner, "sync_target", noting_sync)
    config = {
        "env": {"id": TASK, "kwargs": {"successors": [[-1, -1]], "rewards": [[0, 1]]}, "count": envs},
        "agent": {"backend": "compiled", "network": {"hidden": [4]}, "target": {"every": 501}},
        "train": {"steps": 1600, "warmup": 0, "every": 10},
    }
    run(tmp_path, config)
    assert syncs == [(step // 10, 1.0) for step in steps]
