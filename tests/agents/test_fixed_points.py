"""Whole runs on small MDPs, against their exact solutions."""

import numpy as np
import pytest
import torch
from agent_kit import EXAMPLES, HEADS, MODULES, TASK, assert_same, differ, logged, run
from scipy.special import logsumexp

from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.storage.policy_file import read_policy
from rlrun.training import load_policy

GAMMA = 0.7
REWARDS = [[0, 1], [-1, 0.5], [2, -0.5]]
ENDING = {"successors": [[2, 1], [0, -1], [-1, 0]], "rewards": REWARDS}
ENDLESS = {"successors": [[2, 1], [0, 1], [1, 0]], "rewards": REWARDS}
MASKED = ENDLESS | {"legal": [[1, 1], [1, 0], [1, 1]]}
FORK = {
    "successors": [[1, 3], [2, 2], [3, 3], [4, 4], [-1, -1]],
    "rewards": [[0, 1], [1, 1], [-2, -2], [0.5, 0.5], [2, 2]],
}
"""Only the first state's action matters, so n-step returns are exact under any behaviour."""
CONV = {"kind": "conv", "layers": [{"channels": 4, "kernel": 2}], "hidden": [24]}


def value_iteration(task, temperature=None):
    """Q [states, actions], with -inf for illegal actions. With a temperature, the maximum is soft."""
    successors, rewards = np.array(task["successors"]), np.array(task["rewards"], float)
    legal, q = np.array(task.get("legal", True), bool), np.zeros(rewards.shape)
    for _ in range(200):
        values = temperature * logsumexp(q / temperature, 1) if temperature else q.max(1)
        q = np.where(legal, rewards + GAMMA * np.where(successors < 0, 0, values[successors]), -np.inf)
    return q


def config(task, steps=800, n_step=1, sampler="uniform", batch_size=32, **agent):
    return {
        "env": {"id": TASK, "kwargs": task, "max_steps": 3},
        "buffer": {"kind": sampler, "n_step": n_step},
        "agent": {
            "network": {"hidden": [24]},
            "gamma": GAMMA,
            "lr": {"start": 0.02, "end": 0},
            "epsilon": 1.0,
            "target": {"every": 15},
            **agent,
        },
        "train": {"steps": steps, "warmup": 100, "batch_size": batch_size, "every": 1},
        "eval": {"episodes": 1},
    }


def steps_for(head):
    """IQN also has to learn that the fraction does not matter."""
    return 2000 if head == "iqn" else 800


def assert_reaches(result, expected, tolerance, as_images=False):
    policy, legal = load_policy(result.run_dir, "last"), np.isfinite(expected)
    images = 255 * np.eye(len(expected), dtype=np.uint8)
    states = [np.diag(row) for row in images] if as_images else range(len(expected))
    found = np.array([policy.q_values(state) for state in states])
    np.testing.assert_allclose(found[legal], expected[legal], atol=tolerance)


def test_value_iteration_by_hand():
    np.testing.assert_allclose(value_iteration(ENDING), [[1.4, 1.35], [-0.02, 0.5], [2, 0.48]])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize(
    ("task", "keys"),
    [
        (ENDING, {"double": False}),
        (ENDLESS, {"dueling": True}),
        (MASKED, {"target": {"tau": 0.1}}),
        (FORK, {"n_step": 3}),
    ],
    ids=["termination", "truncation", "masks", "n-step"],
)
def test_both_learners_reach_the_exact_values(tmp_path, backend, task, keys):
    assert_reaches(run(tmp_path, config(task, backend=backend, **keys)), value_iteration(task), 1e-3)


EACH_ONCE = {"scalar": "elite", "c51": "prioritized", "quantile": "uniform", "iqn": "uniform"}
"""Each head's sampler by default. No sampler sees a head, so the other pairs are repeats."""


@pytest.mark.parametrize(
    ("head", "sampler"),
    [
        pytest.param(head, sampler, marks=() if EACH_ONCE[head] == sampler else pytest.mark.slow)
        for head in HEADS
        for sampler in ("uniform", "prioritized", "elite")
    ],
)
def test_every_head_reaches_the_exact_values_with_every_sampler(tmp_path, head, sampler):
    result = run(
        tmp_path, config(ENDING, steps_for(head), sampler=sampler, head=HEADS[head], backend="torch")
    )
    assert_reaches(result, value_iteration(ENDING), 0.01)


@pytest.mark.parametrize("sampler", ["prioritized", "elite"])
def test_the_compiled_learner_reaches_the_exact_values_with_every_sampler(tmp_path, sampler):
    result = run(tmp_path, config(ENDING, sampler=sampler, backend="compiled"))
    assert_reaches(result, value_iteration(ENDING), 1e-3)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("head", "alpha"), [("scalar", 0), ("scalar", 0.5), ("c51", 0.5), ("iqn", 0.5)])
def test_munchausen_reaches_its_fixed_point(tmp_path, head, alpha):
    """Q - alpha * temperature * log(pi) is the soft Q of temperature (1 - alpha) * temperature."""
    task = ENDING | {"legal": MASKED["legal"]}
    backup, cooled = {"kind": "soft", "temperature": 1.0, "alpha": alpha, "clip": -100}, 1 - alpha
    soft = value_iteration(task, cooled)
    values = cooled * logsumexp(soft / cooled, 1, keepdims=True)
    result = run(tmp_path, config(task, steps_for(head), head=HEADS[head], backup=backup))
    assert_reaches(result, values + (soft - values) / cooled, 0.02)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_one_seed_gives_one_run(tmp_path, backend):
    def outcome(name, seed):
        result = run(tmp_path / name, config(ENDING, 200, backend=backend, epsilon=0.5), [f"seed={seed}"])
        return load_policy(result.run_dir, "last").weights(), logged(result, "episode/return")

    first, again, other = outcome("first", 0), outcome("again", 0), outcome("other", 1)
    assert_same(first[0], again[0])
    assert first[1] == again[1] != other[1] and differ(first[0], other[0])


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "head",
    [
        {"kind": "c51", "atoms": 9, "v_min": -2, "v_max": 6},
        {"kind": "quantile", "quantiles": 4, "kappa": 0},
        {"kind": "iqn", "samples": 8, "quantiles": 4, "embedding": 16, "kappa": 0.01},
    ],
    ids=lambda head: head["kind"],
)
def test_distributional_heads_learn_the_distribution(tmp_path, head):
    """The second state pays -2 or, three times as often, 2. The first adds 0 or 4 to half of that."""
    task = {"successors": [[1], [-1]], "rewards": [[[0, 4]], [[-2, 2, 2, 2]]], "start": 0}
    tree = config(task, 4000, batch_size=64, head=head, gamma=0.5, network={"hidden": [32, 32]})
    overrides = ["train.warmup=1500", "train.every=2", "agent.lr.start=0.01"]
    stored = read_policy(run(tmp_path, tree, overrides).run_dir, "last")
    network = DqnFactory(stored.spec.config, stored.spec.code, stored.spec.interface.spaces).torch_network()
    network.load_weights(stored.weights)
    fractions = torch.tensor([[0.05, 0.35, 0.56, 0.85]]) if head["kind"] == "iqn" else None
    outputs = network(torch.eye(2), fractions).detach()[:, 0]
    if head["kind"] == "c51":
        expected = np.array([[0, 1, 0, 3, 0, 1, 0, 3, 0], [2, 0, 0, 0, 6, 0, 0, 0, 0]]) / 8
        np.testing.assert_allclose(outputs.softmax(1), expected, atol=0.04)
    elif head["kind"] == "quantile":
        # The first state's fractions 1/8 and 5/8 fall on jumps, where any value between two returns is right.
        np.testing.assert_allclose(outputs[1], [-2, 2, 2, 2], atol=0.05)
        np.testing.assert_allclose(outputs[0], [0, 1, 4, 5], atol=1.05)
        np.testing.assert_allclose(outputs[0, 1::2], [1, 5], atol=0.05)
    else:
        np.testing.assert_allclose(outputs, [[-1, 1, 3, 5], [-2, 2, 2, 2]], atol=0.4)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("head", ["scalar", "c51"])
def test_a_users_backup_reaches_the_mellowmax_fixed_point(tmp_path, head):
    task, omega = ENDING | {"legal": MASKED["legal"]}, 2
    successors, legal, q = np.array(task["successors"]), np.array(task["legal"], bool), np.zeros((3, 2))
    for _ in range(200):
        values = np.log(np.exp(omega * q).mean(1, where=legal)) / omega
        q = REWARDS + GAMMA * np.where(successors < 0, 0, values[successors])
    assert np.abs(q - value_iteration(task))[legal].max() > 0.1
    backup = {"kind": f"{EXAMPLES}/own_backup/mellowmax.py:Mellowmax", "kwargs": {"omega": omega}}
    result = run(tmp_path, config(task, backup=backup, head=HEADS[head]))
    assert_reaches(result, np.where(legal, q, -np.inf), 0.01)


@pytest.mark.slow
def test_a_users_head_reaches_the_expectiles(tmp_path):
    """The expectile e of an even chance of a or b solves tau * (b - e) = (1 - tau) * (e - a)."""
    task = {"successors": [[1], [-1]], "rewards": [[[0, 1]], [[-1, 1]]], "start": 0}
    head = {"kind": f"{EXAMPLES}/own_head/expectile.py:Expectile", "kwargs": {"tau": 0.2}}
    tree = config(task, 4000, batch_size=128, head=head)
    result = run(tmp_path, tree, ["train.warmup=3000", "agent.lr.start=0.03"])
    assert_reaches(result, np.array([[0.2 + GAMMA * -0.6], [-0.6]]), 0.04)


@pytest.mark.slow
def test_a_users_loss_shifts_the_fixed_point_by_its_weight(tmp_path):
    """The slope of (Q - y)^2 / 2 + weight * Q is 0 at Q = y - weight, as if rewards were that much less."""
    losses = [{"kind": f"{MODULES.with_name('own_parts.py')}:QPenalty", "weight": 0.3}]
    result = run(tmp_path, config(ENDLESS, losses=losses, head={"loss": "squared"}))
    assert_reaches(result, value_iteration(ENDLESS | {"rewards": np.array(REWARDS) - 0.3}), 0.02)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize(
    ("task", "keys"),
    [
        (ENDLESS, {"head": {"kind": "hl_gauss", "v_min": -3, "v_max": 7}}),
        (MASKED, {"exploration": {"kind": "ez_greedy"}}),
        (MASKED, {"exploration": {"kind": "boltzmann", "temperature": 3}}),
        (ENDLESS, {"resets": {"every": 500}}),
        (ENDLESS, {"gamma": {"start": 0.1, "end": GAMMA, "steps": 200}}),
        (FORK, {"n_step": {"start": 4, "end": 2}}),
        (ENDLESS | {"image": True}, {"network": CONV | {"conv_norm": True}}),
        (ENDLESS | {"image": True}, {"network": CONV, "random_brightness": 0.05}),
    ],
    ids=["hl-gauss", "ez-greedy", "boltzmann", "resets", "gamma", "n", "conv-norm", "brightness"],
)
def test_the_recent_variants_reach_the_same_values(tmp_path, backend, task, keys):
    result = run(tmp_path, config(task, 1400, backend=backend, **keys))
    assert_reaches(result, value_iteration(task), 0.05, as_images="image" in task)
