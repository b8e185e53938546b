"""Rollouts with Q(lambda) returns."""

from pathlib import Path

import numpy as np
import pytest
from agent_kit import TASK, logged, run
from run_kit import small_run

from rlrun.buffers.rollout import lambda_returns
from rlrun.core.errors import ConfigError
from rlrun.experiments import compare
from rlrun.training import check, load_policy


@pytest.mark.parametrize("trace", [0, 0.65, 1])
def test_a_return_is_the_weighted_mean_of_the_n_step_returns(trace):
    rng = np.random.default_rng(0)
    rewards, values = rng.normal(size=(2, 9, 20))
    discounts, ends = rng.choice([0.9, 0.9, -0.9, 0], (9, 20)), rng.random((9, 20)) < 0.2
    found = lambda_returns(rewards, discounts, ends, values, trace)
    for first, env in np.ndindex(9, 20):
        expected, summed, discount = 0.0, 0.0, 1.0
        for t in range(first, 9):
            summed, discount = summed + discount * rewards[t, env], discount * discounts[t, env]
            is_last = ends[t, env] or t == 8
            expected += (
                trace ** (t - first) * (1 if is_last else 1 - trace) * (summed + discount * values[t, env])
            )
            if is_last:
                break
        assert found[first, env] == pytest.approx(expected)


def config(task, trace, max_steps, **agent):
    return {
        "env": {"id": TASK, "kwargs": task, "max_steps": max_steps, "count": 8},
        "buffer": {"kind": "rollout", "length": 5, "lambda": trace},
        "agent": {
            "network": {"hidden": [24]},
            "gamma": 0.7,
            "lr": {"start": 0.02, "end": 0},
            "epsilon": 1.0,
            **agent,
        },
        "train": {"steps": 8000, "warmup": 0, "batch_size": 32},
        "eval": {"episodes": 1},
    }


def values_of(result, states):
    policy = load_policy(result.run_dir, "last")
    return np.array([policy.q_values(state) for state in range(states)])


@pytest.mark.sampled(1)
@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize("head", [{}, {"kind": "hl_gauss", "v_min": -3, "v_max": 12}], ids=str)
def test_a_time_limit_bootstraps_and_takes_nothing_from_the_next_episode(tmp_path, backend, head):
    """Two states pay 1 and 3 in turn, for ever, so the first is worth (1 + 0.7 * 3) / (1 - 0.49)."""
    task = {"successors": [[1], [0]], "rewards": [[1], [3]]}
    result = run(tmp_path, config(task, 0.8, 3, backend=backend, head=head))
    np.testing.assert_allclose(values_of(result, 2)[:, 0], [3.1 / 0.51, 3.7 / 0.51], atol=0.03)
    assert result.updates == 8000 // 40 * 2 * 2


@pytest.mark.sampled(1)
@pytest.mark.parametrize("trace", [0, 0.5, 1])
def test_random_actions_do_not_cut_the_trace(tmp_path, trace):
    """The second state pays 0 or 2 by the action, or 9 for an illegal one. Rollouts end with episodes."""
    task = {
        "successors": [[1] * 3, [-1] * 3],
        "rewards": [[0] * 3, [0, 2, 9]],
        "legal": [[1] * 3, [1, 1, 0]],
        "start": 0,
    }
    result = run(tmp_path, config(task, trace, None), ["buffer.length=4"])
    np.testing.assert_allclose(values_of(result, 2)[0], 0.7 * (trace * 1 + (1 - trace) * 2), atol=0.08)


def test_rollouts_within_the_warm_up_are_passed_over(tmp_path):
    task = {"successors": [[-1]], "rewards": [[1e4]]}
    result = run(tmp_path, config(task, 0.5, None, lr=0.01), ["train.warmup=7000", "train.steps=8030"])
    assert result.updates == 25 * 2 * 2
    assert logged(result, "train/reward_scale")[-1] == pytest.approx(1e4)
    assert values_of(result, 1).item() == pytest.approx(1e4, rel=0.02)


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("agent.head.kind=c51", "agent.head.kind"),
        ("agent.head.kind=iqn", "agent.head.kind"),
        ("agent.backup.kind=soft", "agent.backup.kind"),
        ("agent.double=true", "agent.double"),
        ("agent.target.every=100", "agent.target"),
        ("train.every=4", "train.every"),
        ("train.updates=4", "train.updates"),
        ("buffer.n_step=3", "buffer.n_step"),
        ("buffer.lambda=1.5", "buffer.lambda"),
    ],
)
def test_what_needs_replay_is_refused_by_name(override, key):
    with pytest.raises(ConfigError) as refusal:
        check({"env": {"id": "CartPole-v1"}, "buffer": {"kind": "rollout"}}, [override])
    assert refusal.value.key == key


@pytest.mark.parametrize(("preset", "overrides"), [("search", []), ("connect4", ["agent.kind=minimax"])])
def test_other_agents_refuse_rollouts(preset, overrides):
    with pytest.raises(ConfigError, match=r"rollouts need agent\.kind: dqn"):
        check(preset, ["buffer.kind=rollout", *overrides])


def test_a_users_distributional_head_learns_the_return(tmp_path):
    head = {
        "kind": f"{Path(TASK).with_name('own_parts.py')}:SameC51",
        "kwargs": {"atoms": 9, "v_min": 0, "v_max": 4},
    }
    result = run(
        tmp_path, config({"successors": [[-1]], "rewards": [[3]]}, 0.5, None, head=head), ["train.steps=2000"]
    )
    assert values_of(result, 1).item() == pytest.approx(3, abs=0.02)


def test_the_first_returns_are_in_the_units_of_tiny_rewards(tmp_path):
    task = {"successors": [[0]], "rewards": [[1e-5]]}
    result = run(tmp_path, config(task, 0.5, 9), ["train.steps=40"])
    assert logged(result, "train/td_error")[0] < 1e-4


def test_an_ablation_over_rollouts_and_resets_names_just_those(tmp_path):
    for name, override in {"a": "seed=0", "b": "buffer.kind=rollout", "c": "agent.resets.every=100"}.items():
        small_run(tmp_path / name, override)
    names = {group.name for group in compare([tmp_path / name for name in "abc"]).groups}
    assert names == {"base", "buffer.kind=rollout", "agent.resets=periodic"}
