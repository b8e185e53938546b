import json
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest
from run_kit import assert_same_run, record, small_run, write_config
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.config.loader import load_config
from rlrun.core.errors import RunError
from rlrun.engine.evaluation.diagnosis import _scores_if_alike, is_clearly_above, likely_cause
from rlrun.envs.gym import kind as gym
from rlrun.envs.gym import probe
from rlrun.training import check

TASKS = Path(__file__).parents[1] / "envs" / "gym" / "own_tasks.py"

pytestmark = pytest.mark.usefixtures("diagnosed")


def surveyed(tmp_path, name, *overrides):
    return check(write_config(tmp_path), [f"env.id={TASKS}:{name}", *overrides]).survey


def test_check_reports_the_ranges_and_the_return_of_random_play(tmp_path):
    arguments = ["check", str(write_config(tmp_path)), "env.max_steps=1"]
    survey = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["survey"]
    assert (survey["steps"], survey["episodes"], survey["rewards"], survey["random_return"]) == (
        20,
        20,
        [1, 1],
        1,
    )
    (low, high), (slowest, fastest) = (survey["observations"][f"observation[{index}]"] for index in (0, 1))
    # CartPole starts within 0.05 of rest, and one push changes its speed by 0.195.
    assert -0.06 < low < 0 < high < 0.06 and -0.25 < slowest < -0.14 and 0.14 < fastest < 0.25
    text = CliRunner().invoke(app, arguments).stdout
    assert "# Random play: mean return 1 " in text and "# A seed repeats an episode. Copies share no" in text


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "repeats", "shares_state"),
    [("Tour", True, False), ("Noisy", False, None), ("SharedClock", True, True), ("Licensed", True, True)],
)
def test_check_finds_whether_a_seed_repeats_and_copies_share_state(
    tmp_path, monkeypatch, name, repeats, shares_state
):
    for module in (gym, probe):  # It spares several processes.
        monkeypatch.setattr(module, "call_where_task_runs", lambda function, *given: function(*given))
    survey = surveyed(tmp_path, name, "env.masks=true")
    assert (survey.repeats, survey.shares_state) == (repeats, shares_state)


def test_check_says_that_it_saw_no_reward(tmp_path):
    assert "Rewards: none in 100 steps" in "\n".join(surveyed(tmp_path, "Unrewarding").describe())


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("keys", "step"),
    [
        ([f"env.id={TASKS}:Unrewarding"], 5),
        ([f"env.id={TASKS}:Unrewarding", "env.max_steps=3"], None),
        (["env.id=CartPole-v1"], None),
    ],
)
def test_check_points_out_episodes_that_all_terminate_at_one_step(tmp_path, keys, step):
    survey = check(write_config(tmp_path), keys).survey
    assert survey.terminates_at == step
    assert ("Every episode terminated at step 5." in "\n".join(survey.describe())) == bool(step)


def test_check_fails_on_a_task_that_breaks_soon(tmp_path):
    with pytest.raises(RunError, match=r"at step 70 of random play: .* reward nan"):
        surveyed(tmp_path, "Breaking", "env.kwargs={at: 70, how: nan}")


def test_a_run_without_rewards_says_so_and_is_otherwise_the_same(tmp_path, caplog, monkeypatch):
    keys = [f"env.id={TASKS}:Unrewarding"]
    result = small_run(tmp_path / "run", *keys)
    assert (result.diagnosis.cause, result.diagnosis.random_return) == ("no_reward", 0)
    assert result.diagnosis.message in caplog.text
    assert record(result.run_dir)["diagnosis"]["cause"] == "no_reward"
    monkeypatch.setattr("rlrun.training.session.diagnose", lambda *_: None)
    plain = small_run(tmp_path / "plain", *keys)
    assert plain.diagnosis is None
    assert_same_run(result.run_dir, plain.run_dir)


def test_an_untrained_policy_is_compared_on_more_episodes_than_the_evaluation_has(tmp_path):
    diagnosis = small_run(tmp_path / "run", "agent.lr=1e-12").diagnosis
    assert 15 < diagnosis.random_return < 25 and "as far as 2 episodes" not in diagnosis.message


class Scripted:
    """An evaluator whose random episodes return 0 and 2 in turn."""

    def __init__(self, score):
        self.latest, self.played = self.evaluation([score] * 100), []

    @staticmethod
    def evaluation(returns):
        return SimpleNamespace(returns=returns, episodes=returns, lengths=[100] * len(returns))

    def variant(self, episodes, at_random):
        self.played.append(episodes)
        return lambda *_: self.evaluation([0.0, 2.0] * (episodes // 2))


@pytest.mark.parametrize(
    ("score", "played", "is_alike"), [(2.7, [10], False), (2.6, [10, 100], False), (1.1, [10, 100], True)]
)
def test_a_far_better_policy_needs_only_ten_random_episodes(score, played, is_alike):
    evaluator = Scripted(score)  # Ten episodes have a standard error of 1/3, and a hundred of 1/10.
    scores = _scores_if_alike(evaluator, None, 1000, Event())
    assert (evaluator.played, scores is not None) == (played, is_alike)


def test_a_difference_is_clear_beyond_two_standard_errors():
    those = [0.0, 2.0] * 5  # The standard error of its mean is 1/3.
    assert [is_clearly_above([value] * 4, those) for value in (1.6, 1.7)] == [False, True]
    assert not is_clearly_above([0.1 + 0.2] * 3, [0.3] * 3)


NOISE = [4.0, 6.0] * 50


@pytest.mark.parametrize(
    ("changes", "updates", "cause"),
    [
        ({"episode/return": []}, 5000, "no_episode"),
        ({"episode/return": [-200.0] * 99 + [-180.0]}, 5000, "no_reward"),
        ({"episode/return": [each + 1000 for each in NOISE]}, 5000, "reward_offset"),
        ({"train/q_mean": [3.0, 900.0]}, 5000, "diverged"),
        ({"train/q_mean": [900.0, 3.0]}, 5000, "diverged"),
        ({"eval/predicted_return": [-900.0]}, 5000, "diverged"),
        ({"train/q_mean": [59.0]}, 5000, "unknown"),
        ({"eval/return": [5.0, 9.0, 5.2]}, 5000, "collapsed"),
        ({"eval/return": [5.0, 5.9, 5.2]}, 5000, "unknown"),
        ({"episode/return": NOISE[:75] + [each + 1 for each in NOISE[75:]]}, 5000, "still_improving"),
        ({}, 100, "too_short"),
    ],
)
def test_the_likely_cause_follows_from_the_logs(changes, updates, cause):
    logs = {"episode/return": NOISE, "eval/return": [5.0], "eval/predicted_return": [5.0], "train/q_mean": []}
    logs |= changes
    logs["episode/length"] = [10] * len(logs["episode/return"])
    config = load_config("cartpole", ["agent.gamma=0.99", "eval.episodes=10"])
    assert likely_cause(config, logs, NOISE, updates)[0] == cause
