"""The support of C51 and HL-Gauss: a default one follows the returns, and a given one must hold them."""

import numpy as np
import pytest
from agent_kit import MODULES, SPACES, TASK, config_and_code, random_batch
from run_kit import StopAfter, assert_same_run

from rlrun.agents.networks.layout import with_stretched_support
from rlrun.core.errors import Interrupted, RunError
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import load_policy, resume, train


def config(head, rewards, successors=None, steps=1200):
    """A table whose episodes are cut off after 20 steps. It is one endless state, without `successors`."""
    task = {"successors": successors or [[0] * len(rewards[0])], "rewards": rewards, "start": 0}
    return {
        "env": {"id": TASK, "kwargs": task, "max_steps": 20},
        "buffer": {"n_step": 1},
        "agent": {
            "network": {"hidden": [8]},
            "head": {"atoms": 31} | head,
            "gamma": 0.9,
            "lr": {"start": 0.05, "end": 0},
            "epsilon": 1,
            "target": {"every": 5},
        },
        "train": {"steps": steps, "warmup": 20, "batch_size": 16, "every": 1, "threads": 1},
        "eval": {"episodes": 1},
    }


def learned(tree, out, *overrides):
    return load_policy(train(tree, overrides, out).run_dir, "last").q_values(0)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("kind", "keys", "pay"),
    [
        ("c51", [], 1),
        ("hl_gauss", [], 1 / 8),
        ("c51", [], 1e-6),
        ("hl_gauss", [], -1e4),
        ("c51", ["agent.normalize_rewards=false"], -1),
        ("hl_gauss", ["agent.backend=torch", "train.steps=400"], 1),
        (f"{MODULES.with_name('own_parts.py')}:SameC51", ["train.steps=400"], 1),
        ("hl_gauss", ["buffer={kind: rollout, length: 16, lambda: 0, epochs: 8}", "train.steps=2400"], 1),
    ],
)
def test_a_default_support_follows_the_returns(tmp_path, kind, keys, pay):
    """An action is worth its reward, and then 0.9 / (1 - 0.9) times the better reward."""
    tree, rewards = config({"kind": kind}, [[5 * pay, 8 * pay]]), np.array([5, 8]) * pay
    if ":" in kind:
        tree["agent"]["head"] = {"kind": kind, "kwargs": {"atoms": 31}}
    found = learned(tree, tmp_path / "run", *keys)
    np.testing.assert_allclose(found, rewards + 9 * rewards.max(), rtol=0.02)
    assert found.argmax() == rewards.argmax()


def test_it_follows_a_backups_bonus(tmp_path):
    """Two equal actions add 20 log(2) of entropy to each later step."""
    soft = "agent.backup={kind: soft, temperature: 20, alpha: 0}"
    found = learned(config({"kind": "hl_gauss"}, [[1, 1]]), tmp_path / "run", soft)
    np.testing.assert_allclose(found, 1 + 9 * (1 + 20 * np.log(2)), rtol=0.02)


@pytest.mark.parametrize(("kind", "late"), [("hl_gauss", 9), ("c51", 5000)])
def test_it_follows_rewards_that_show_up_late(tmp_path, kind, late):
    (tmp_path / "late.py").write_text(
        "import gymnasium as gym\n"
        "class Late(gym.RewardWrapper):\n"
        "    steps = 0\n"
        "    def reward(self, reward):\n"
        "        self.steps += 1\n"
        f"        return reward * ({late} if self.steps > 400 else 0.5)\n"
    )
    keys = [f"env.wrappers=[{tmp_path}/late.py:Late]", "buffer.capacity=100"]
    found = learned(config({"kind": kind}, [[0, 1]], steps=1600), tmp_path / "run", *keys)
    np.testing.assert_allclose(found / late, [9, 10], rtol=0.02)


def test_it_stays_as_it_is_if_it_holds_every_return(tmp_path):
    run = train(config({"kind": "c51"}, [[0, 7]], [[-1, -1]], 200), out=tmp_path / "run").run_dir
    assert "units.value_scale" not in load_policy(run, "last").weights()


def test_a_widening_run_resumes_exactly_and_hands_its_values_on(tmp_path):
    tree = config({"kind": "c51"}, [[5, 8]], steps=400)
    whole = train(tree, out=tmp_path / "whole").run_dir
    with pytest.raises(Interrupted):
        train(tree, out=tmp_path / "broken", stop=StopAfter(45))
    assert_same_run(resume(tmp_path / "broken").run_dir, whole)
    frozen = [f"agent.init_from={whole}", "agent.lr=1e-12", "train.steps=40"]
    np.testing.assert_allclose(
        learned(tree, tmp_path / "next", *frozen), load_policy(whole, "last").q_values(0), rtol=1e-4
    )


@pytest.mark.parametrize("factor", [0.5, 1.25, 2])
def test_a_stretched_support_keeps_a_narrow_distributions_mean(factor):
    head = {"kind": "c51", "atoms": 41, "v_min": -20, "v_max": 20}
    network = DqnFactory(*config_and_code(head=head, dueling=True), SPACES).q_function()
    weights = network.weights()
    bells = -((np.arange(-20, 21) - np.array([[-3], [0.5], [2]])) ** 2) / 8
    weights["action.1.bias"], weights["value.1.bias"] = np.float32(bells).ravel(), np.float32(bells.mean(0))
    stacks = random_batch(np.random.default_rng(0)).observations
    network.load_weights(weights)
    before = network.q_values(stacks)
    network.load_weights(with_stretched_support(weights, 41, factor))
    np.testing.assert_allclose(factor * network.q_values(stacks), before, atol=0.3)


GIVEN = {"kind": "c51", "v_min": 0, "v_max": 3}


def corridor(head, rewards):
    successors = [[state + 1] for state in range(len(rewards) - 1)] + [[-1]]
    return config(head, [[reward] for reward in rewards], successors, steps=200)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "tree",
    [
        corridor(GIVEN, [2, 2, 2]),
        corridor(GIVEN, [-1]),
        corridor(GIVEN | {"kind": "hl_gauss"}, [6, -4]),
        config(GIVEN, [[0.4]], steps=300),
        config(GIVEN, [[1, [0, 0, 0, 5]]], [[-1, -1]], steps=300),
    ],
    ids=["above", "below", "later", "slightly", "never-evaluated"],
)
def test_a_run_stops_if_its_returns_leave_a_given_support(tmp_path, tree):
    with pytest.raises(RunError, match=r"outside the head's support \[0, 3\].*clip_returns=true"):
        train(tree, out=tmp_path / "run")
    resume(tmp_path / "run", ["agent.head.clip_returns=true"])
    assert load_policy(tmp_path / "run", "last").q_values(0).max() <= 3


@pytest.mark.parametrize("rewards", [[1, 1, 1], [3], [3, 0]])
def test_it_goes_on_if_they_only_touch_its_ends(tmp_path, rewards):
    """A new network values every state at the support's middle, so a target of 3 + 0.9 * 1.5 is no sign."""
    expected = sum(reward * 0.9**step for step, reward in enumerate(rewards))
    assert learned(corridor(GIVEN, rewards), tmp_path / "run") == pytest.approx([expected], abs=0.1)
