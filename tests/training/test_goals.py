"""Hindsight replay on goal tasks, as a user sets it up."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from agent_kit import EXAMPLES
from run_kit import assert_same_run, kill_after_checkpoint, small_run, write_config

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, RunError
from rlrun.envs.gym.goals import GoalRules, _Rule
from rlrun.envs.gym.probe import interface_of
from rlrun.training import check, evaluate, load_policy, resume, train

WALK = f"{Path(__file__).with_name('goal_tasks.py')}:Walk"
RAIL = WALK.replace(":Walk", ":Rail")


def walk(**kwargs):
    return {
        "env": {"id": WALK, "kwargs": kwargs, "max_steps": 6},
        "buffer": {"hindsight": 0.8},
        "agent": {"gamma": 0.5, "epsilon": 1.0, "lr": {"start": 0.01, "end": 0}, "target": {"every": 30}},
        "train": {"steps": 1500, "warmup": 700, "every": 1, "batch_size": 16},
        "eval": {"episodes": 1},
    }


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "kwargs",
    [
        {"form": "box"},
        {"form": "discrete", "says": True},
        {"form": "bytes", "says": True, "batches": False},
        {"form": "packed"},
        {"form": "box", "ends": False},
    ],
    ids=str,
)
def test_values_are_exact_for_goals_that_the_task_never_sets(tmp_path, kwargs):
    """The task's goal is always the place 3. A step costs 1, unless it arrives at the goal."""
    policy = load_policy(train(walk(**kwargs), {"env.rescale": True}, tmp_path / "run").run_dir, "last")
    task = runpy.run_path(WALK.partition(":")[0])["Walk"](**kwargs)
    # From the goal 1, a task that goes on must step away and back for ever: -1 - 1/4 - 1/16 and so on.
    arriving = 0 if kwargs.get("ends", True) else 0.5 * -4 / 3
    going_left = [policy.q_values(task.observation(2, goal))[0] for goal in (1, 0)]
    np.testing.assert_allclose(going_left, [arriving, -1], atol=0.1)


@pytest.mark.slow
def test_the_example_is_solved_with_hindsight_and_not_without(tmp_path):
    short = ["train.steps=12000", "eval.every=null", "env.kwargs.bits=12"]
    runs = [
        train(EXAMPLES / "goals/config.yaml", [*short, f"buffer.hindsight={share}"], tmp_path / str(share))
        for share in (0.8, 0)
    ]
    with_it, without = (evaluate(each.run_dir).success_rate for each in runs)
    assert with_it > 0.9 and without < 0.1


def test_a_killed_run_resumes_exactly(tmp_path):
    overrides = (
        f"env.id={WALK}",
        "env.kwargs.ends=false",
        "buffer.hindsight=0.5",
        "buffer.kind=prioritized",
        "env.history=2",
    )
    kill_after_checkpoint(tmp_path / "killed", 100, write_config(tmp_path), *overrides)
    assert_same_run(resume(tmp_path / "killed").run_dir, small_run(tmp_path / "whole", *overrides).run_dir)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (
            {"id": "CartPole-v1"},
            "lacks an array achieved_goal .* desired_goal .* and the method compute_reward",
        ),
        ({"id": WALK, "kwargs": {"fault": "no method"}}, "lacks the method compute_reward"),
        ({"id": WALK, "kwargs": {"fault": "spaces"}}, "different spaces"),
        ({"id": WALK, "kwargs": {"fault": "info"}}, "empty info: KeyError: 'cost'"),
        ({"id": WALK, "kwargs": {"fault": "flat"}}, "lacks the method compute_terminated"),
        ({"id": WALK, "wrappers": [{"name": "ClipReward", "kwargs": {"min_reward": -0.5}}]}, "must agree"),
        ({"id": RAIL, "kwargs": {"fault": "own place"}}, "compute_reward gives other values .* plays on"),
        ({"id": RAIL, "kwargs": {"fault": "own goal"}}, "compute_reward answers for the task's own goal"),
        ({"id": RAIL, "kwargs": {"fault": "own end"}}, "compute_terminated answers for the task's own goal"),
        ({"kind": "atari", "id": "Pong"}, "needs env.kind: gym"),
    ],
    ids=lambda value: json.dumps(value)[-30:],
)
def test_a_task_is_refused_with_what_it_lacks(env, cause):
    with pytest.raises(ConfigError, match=cause) as refusal:
        check({"env": env, "buffer": {"hindsight": 0.8}})
    assert refusal.value.key == "buffer.hindsight"


@pytest.mark.parametrize(
    "distance",
    [
        lambda a, d, _: np.abs(a - d).sum(axis=1),
        lambda a, d, _: abs(a[0] - d[0]) + abs(a[1] - d[1]),
        lambda a, d, _: np.abs(a - d).sum() + 0 * a[..., 0],  # On a batch, only its shape is right.
    ],
)
def test_a_method_for_batches_only_or_for_single_goals_only_serves_every_size(distance):
    rule = _Rule(distance, np.zeros(2), np.ones(2))
    for size in (1, 2, 3):
        goals = np.arange(2.0 * size).reshape(size, 2)
        assert rule(goals, 0 * goals).tolist() == [1, 5, 9][:size]


def test_returns_have_one_step_unless_more_are_asked_for():
    assert load_config(walk()).buffer.n_step == 1
    assert load_config(walk(), ["buffer.n_step={start: 5, end: 2}"]).buffer.n_step.start == 5


def rail(fault):
    """A run on `Rail`, whose episodes all take 150 steps, and so end beyond what is tried beforehand."""
    return {
        "env": {"id": RAIL, "kwargs": {"fault": fault}},
        "buffer": {"hindsight": 0.8},
        "train": {"steps": 800, "warmup": 790},
        "eval": {"episodes": 1, "max_steps": 2},
    }


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("toll", "at step 120: a step gave the reward -1.5, and compute_reward gives -1 "),
        ("goes on", "at step 150: compute_terminated was true of a step that did not terminate"),
        ("ends near", "at step 745: episodes end near their goal.*compute_terminated"),
    ],
)
def test_a_run_stops_at_the_step_that_shows_its_rules_to_be_wrong(tmp_path, fault, cause):
    with pytest.raises(RunError, match=cause):
        train(rail(fault), {"env.count": 1}, tmp_path / "run")


def rules_of(fault):
    task = runpy.run_path(RAIL.partition(":")[0])["Rail"](fault)
    return GoalRules(task, interface_of(task))


def test_rounding_across_a_threshold_is_no_disagreement():
    """In float32, 0.3 lies further than 0.1 from 0.2. The task, which counts in decimals, pays there."""
    rules, paid = rules_of("threshold"), (np.zeros(1), np.ones(1))
    assert rules.rewards(np.float32([[0.3]]), np.float32([[0.2]])) == -1
    rules.check(np.float32([[0.3, 0.2]]), *paid)
    with pytest.raises(RunError, match="must agree"):
        rules.check(np.float32([[0.301, 0.2]]), *paid)


def test_a_goal_in_a_costly_place_is_not_reached_from_everywhere_else():
    places = np.float32([[3], [120]])
    assert rules_of("mud").reached(places, places[[1, 1]]).tolist() == [False, True]
