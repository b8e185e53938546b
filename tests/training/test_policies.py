import shutil

import gymnasium as gym
import numpy as np
import pytest
from run_kit import PARTS, logged_points, small_run, state_path, stopped_run

from rlrun.core.errors import InputError
from rlrun.training import evaluate, load_policy


def test_a_policy_file_opens_without_its_run_its_config_or_its_code(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    run = small_run(home / "run", f"env.id={shutil.copy(PARTS, home)}:Maze").run_dir
    observation = np.uint8([1, 20, 200])
    values, returns = load_policy(run).q_values(observation), evaluate(run, episodes=3).returns
    file = shutil.copy(run / "checkpoints" / "best.safetensors", tmp_path / "policy.bin")
    shutil.rmtree(home)
    policy = load_policy(file)
    np.testing.assert_array_equal(policy.q_values(observation), values)
    assert policy.evaluate(3).returns == returns
    assert policy.act(observation) == 5 + values.argmax()
    assert [policy.act(observation, mask) for mask in np.eye(3)] == [5, 6, 7]


def test_a_policy_stacks_its_history_until_it_is_reset(unbroken):
    policy = load_policy(unbroken("env.history=3"), "last")
    first, second = gym.make("CartPole-v1").reset(seed=0)[0], np.float32([1, -1, 0.1, 2])
    alone = policy.q_values(second)
    policy.q_values(first)
    assert policy.q_values(second).tolist() == alone.tolist()
    policy.act(first)
    assert policy.q_values(second).tolist() != alone.tolist()
    policy.reset()
    assert policy.q_values(second).tolist() == alone.tolist()


def test_evaluation_repeats_for_a_seed_and_avoids_the_episodes_that_chose_the_policy(unbroken):
    run = unbroken(f"env.id={PARTS}:Maze")
    first, again, other = (evaluate(run, "last", 2, seed) for seed in (0, 0, 1))
    assert first.returns == again.returns != other.returns
    assert ("eval/return", 300, first.mean_return) not in logged_points(run)


def test_what_is_no_policy_is_refused_with_the_reason(tmp_path, finished):
    stopped_run(tmp_path / "young", 5)
    (tmp_path / "empty").mkdir()
    problems = {
        tmp_path / "nowhere": "does not exist",
        tmp_path / "empty": "holds no checkpoints",
        tmp_path / "young": "none before its first evaluation. Use the last",
        finished / "config.yaml": "not written by rlrun",
        state_path(finished, 300): "is a state file, not a policy file",
    }
    for source, problem in problems.items():
        with pytest.raises(InputError, match=problem):
            load_policy(source)
    with pytest.raises(InputError, match="best or last"):
        load_policy(finished, "newest")
