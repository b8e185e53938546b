"""A user's torch module as the front of the network."""

from pathlib import Path

import numpy as np
import pytest
import torch
from agent_kit import assert_same, differ, make_learner, own_network, random_batch, run

from rlrun.core.errors import ConfigError
from rlrun.training import load_policy, train

MEAN = "encoder.module.1.running_mean"


@pytest.mark.parametrize("tau", [1.0, 0.1])
def test_normalisation_statistics_follow_the_trained_batches_and_reach_the_target(tau):
    learner, batch = make_learner(network=own_network("Normalised")), random_batch(np.random.default_rng(0))
    learner.acting_values(batch.observations[:1])
    learner.online.q_values(batch.next_observations)
    learner.update(batch, 0.01)
    mean = learner.online.weights()[MEAN]
    np.testing.assert_allclose(mean, 0.1 * batch.observations.mean(0), atol=1e-6)
    assert not learner.state()["target"][MEAN].any()
    learner.sync_target(tau)
    online, target = learner.state()["online"], learner.state()["target"]
    for name in (MEAN, "encoder.module.1.running_var", "encoder.module.1.num_batches_tracked"):
        np.testing.assert_array_equal(target[name], online[name])


def test_dropout_is_on_in_an_update_only():
    learner, batch = make_learner(network=own_network("Dropping")), random_batch(np.random.default_rng(0))
    assert not np.array_equal(learner.update(batch, 0.0)[0], learner.update(batch, 0.0)[0])
    x = batch.observations
    np.testing.assert_array_equal(learner.acting_values(x), learner.online.q_values(x))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["Dropping", "Normalised"])
def test_a_run_depends_on_its_seed_alone_and_leaves_the_global_generator_untouched(tmp_path, name):
    def weights(seed, global_seed):
        config = {
            "seed": seed,
            "env": {"id": "CartPole-v1"},
            "agent": {"network": own_network(name)},
            "train": {"steps": 60, "warmup": 20, "batch_size": 8},
            "eval": {"episodes": 1},
        }
        with torch.random.fork_rng(devices=[]):
            before = torch.default_generator.manual_seed(global_seed).get_state()
            policy = load_policy(run(tmp_path / f"{seed}-{global_seed}", config).run_dir, "last")
            policy.act(np.zeros(4, np.float32))
            assert torch.equal(torch.get_rng_state(), before)
        return policy.weights()

    first = weights(0, 1)
    assert_same(first, weights(0, 2))
    assert differ(first, weights(1, 1))


def test_a_module_may_change_its_input_in_place():
    """Under double Q-learning, both networks read the same next observations."""

    def outcome(in_place):
        learner = make_learner(network=own_network("Halving", kwargs={"in_place": in_place}), double=True)
        batch = random_batch(np.random.default_rng(0), size=256)
        return {"errors": learner.update(batch._replace(next_observations=5 * batch.next_observations), 0)[0]}

    assert_same(outcome(True), outcome(False))


def test_frozen_parameters_stay_and_the_others_train():
    learner = make_learner(network=own_network("PartlyFrozen"))
    before = learner.online.weights()
    learner.update(random_batch(np.random.default_rng(0)), 0.01)
    after = learner.online.weights()
    unchanged = {name for name in before if np.array_equal(before[name], after[name])}
    assert unchanged == {"encoder.module.0.1.weight", "encoder.module.0.1.bias"}


@pytest.mark.parametrize(
    ("network", "reason"),
    [
        (own_network("NotAModule"), "must give a torch.nn.Module, not tuple"),
        (own_network("NoBatchAxis"), r"it returned shape \(10,\)"),
        (own_network("GivesATuple"), "it returned tuple"),
        (own_network("Plain", kwargs={"depth": 2}), "It takes width"),
    ],
)
def test_a_module_that_cannot_work_is_refused(network, reason):
    with pytest.raises(ConfigError, match=reason):
        make_learner(network=network)


def test_the_example_trains(tmp_path):
    config = Path(__file__).parents[3] / "examples" / "own_network" / "config.yaml"
    overrides = ["train.steps=100", "train.warmup=50", "eval.episodes=1", "eval.max_steps=20"]
    result = train(config, overrides, tmp_path / "run")
    policy = load_policy(result.run_dir)
    assert result.updates > 0 and "encoder.module.stem.weight" in policy.weights()
    assert np.isfinite(policy.q_values(np.zeros(4, np.float32))).all()
