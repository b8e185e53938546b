"""Resets, annealed horizons and the share of dormant units."""

import numpy as np
import pytest
from agent_kit import assert_same, config_and_code, differ, logged, random_batch
from run_kit import small_run, weights

from rlrun.agents.dormant import dormant_share
from rlrun.core.config.fields import with_value
from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import resume

IMAGES = Spaces((6, 6), "uint8", 3, scale=1 / 255)


def trained(keep, **agent):
    network = {"kind": "conv", "hidden": [8], "conv_norm": True}
    config, code = config_and_code(network=network, resets={"every": 100, "keep": keep}, **agent)
    dqn = DqnFactory(with_value(config, "train.steps", 350), code, IMAGES).algorithm()
    for seed in range(3):
        dqn.learn(random_batch(np.random.default_rng(seed), IMAGES), 0)
    return dqn


@pytest.mark.parametrize("agent", [{"backend": "compiled"}, {}, {"optimizer": {"kind": "adamw"}}], ids=str)
def test_a_reset_blends_the_encoder_and_starts_all_else_anew(agent):
    dqn, anew = trained(0.8, **agent), trained(0.0, **agent)
    old = dqn.q_function.weights()
    for each in (dqn, anew):
        each.advance(100, 101)
    fresh = anew.q_function.weights()
    assert differ(fresh, old) and (fresh["encoder.gain.0"] == 1).all()
    expected = {
        name: 0.8 * old[name] + 0.2 * new if "encoder" in name else new for name, new in fresh.items()
    }
    assert_same(dqn.q_function.weights(), expected, 1e-7)
    assert_same(dqn.learner.state()["target"], expected, 1e-7)

    twin = DqnFactory(*config_and_code(network=dqn._config.network.model_dump(), **agent), IMAGES).algorithm(
        expected
    )
    for each in (dqn, twin):
        each.learn(random_batch(np.random.default_rng(9), IMAGES), 0)
    assert_same(dqn.q_function.weights(), twin.q_function.weights(), 1e-6)


def test_each_reset_draws_other_weights_and_the_last_leaves_a_whole_period():
    dqn, seen = trained(0.0), {}
    for step in range(7, 351, 7):
        dqn.advance(step - 7, step)
        seen.setdefault(dqn.q_function.weights()["action.0.bias"].tobytes(), step)
    assert list(seen.values()) == [7, 112, 210]


def test_a_horizon_starts_again_at_each_reset(tmp_path):
    overrides = [
        "agent.resets.every=100",
        "buffer.n_step={start: 9, end: 1, steps: 50, shape: exponential}",
        "agent.gamma={start: 0.9, end: 0.99999, shape: exponential}",
        "train.log_every=25",
    ]
    result = small_run(tmp_path / "run", *overrides)
    assert logged(result, "train/n_step") == [3, 1, 1, 1] * 3
    expected = [0.99, 0.999, 0.9999, 0.99999] * 3
    np.testing.assert_allclose(logged(result, "train/gamma"), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("buffer.n_step={start: 0, end: 3}", "buffer.n_step"),
        ("buffer.n_step={start: 2.5, end: 3}", "buffer.n_step"),
        ("agent.gamma={start: 0.9, end: 1.1}", "agent.gamma"),
        ("agent.gamma={start: 0.9, end: 1, shape: exponential}", "agent.gamma"),
        ("agent.resets.keep=0.5", "agent.resets.every"),
    ],
)
def test_an_impossible_setting_is_refused_by_name(override, key):
    with pytest.raises(ConfigError) as refusal:
        load_config("cartpole", [override])
    assert refusal.value.key == key


def test_an_evaluation_that_falls_on_a_reset_scores_the_trained_network(tmp_path):
    plain = small_run(tmp_path / "plain", "eval.every=100")
    reset = small_run(tmp_path / "reset", "eval.every=100", "agent.resets.every=100")
    found, expected = (logged(result, "eval/predicted_return") for result in (reset, plain))
    assert found[0] == expected[0] and found[1] != expected[1]


def test_extending_a_run_does_not_make_up_for_a_skipped_reset(tmp_path, caplog):
    small_run(tmp_path / "reset", "agent.resets.every=160")
    assert "never reset" in caplog.text
    small_run(tmp_path / "plain")
    for name in ("reset", "plain"):
        resume(tmp_path / name, ["train.steps=320"])
    assert weights(tmp_path / "reset") == weights(tmp_path / "plain")


def test_the_dormant_share_counts_units_against_their_own_layer():
    loud = np.array([[0, 0.2, 0.6, 39.2], [0, 0.2, 0, 39.8]])  # The layer's mean is 10.
    assert dormant_share([loud, np.full((2, 3, 1), 1e-6), np.zeros((2, 3))]) == 5 / 8


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_a_run_logs_the_units_that_are_dead(tmp_path, backend):
    (tmp_path / "kill.py").write_text(
        "class Kill:\n"
        "    def on_log(self, run, metrics):\n"
        "        weights = run.network.weights()\n"
        "        weights['trunk.0.bias'][:] = [-1e3] * 3 + [1e3] * 5\n"
        "        run.network.load_weights(weights)\n"
    )
    network = "agent.network={hidden: [8], layer_norm: false}"
    result = small_run(
        tmp_path / "run", f"agent.backend={backend}", network, f"train.callbacks=[{tmp_path}/kill.py:Kill]"
    )
    assert logged(result, "train/dormant")[-1] == 3 / 8
