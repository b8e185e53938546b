"""Reported returns, against values worked out from the tasks' rules."""

import ast
from pathlib import Path
from statistics import fmean

import pytest
from run_kit import assert_same_run, logged_points, record

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, Interrupted, StopRequested
from rlrun.core.seeds import Purpose
from rlrun.engine.evaluation import episodes as evaluation
from rlrun.engine.evaluation.run_evaluator import RunEvaluator
from rlrun.experiments import compare, list_runs
from rlrun.training import evaluate, resume, train

TASKS = Path(__file__).with_name("scored_tasks.py")
SHORT = {
    "agent": {"network": {"hidden": [8]}},
    "train": {"steps": 60, "warmup": 20, "batch_size": 8, "log_every": 30, "threads": 1},
    "eval": {"every": 20},
}


def trained(out, task, *overrides, **kwargs):
    return train(SHORT | {"env": {"id": f"{TASKS}:{task}", "kwargs": kwargs}}, overrides, out)


def logged(run, tag):
    return [value for name, _, value in logged_points(run) if name == tag]


@pytest.fixture
def low_cut(monkeypatch):
    monkeypatch.setattr(evaluation, "DEFAULT_CUT", 10)


@pytest.mark.parametrize(
    ("task", "length", "overrides"),
    [("Loan", 120, ["env.max_steps=200"]), ("limited_loan", 120, []), ("Loan", 40, [])],
    ids=["in the config", "in a wrapper", "undeclared"],
)
def test_a_tasks_own_limit_is_the_evaluations(tmp_path, low_cut, task, length, overrides):
    result = trained(tmp_path, task, "eval.episodes=2", *overrides, length=length)
    scores = evaluate(tmp_path, episodes=3)
    assert result.eval_return == result.best_return == scores.mean_return == length - 1 - 100
    assert result.cut_episodes == scores.cut_episodes == 0


@pytest.mark.parametrize(
    ("overrides", "kwargs", "cut"), [([], {}, 10), (["eval.max_steps=7"], {"length": 9}, 7)]
)
def test_episodes_that_the_evaluation_cuts_are_counted(tmp_path, low_cut, overrides, kwargs, cut):
    result = trained(tmp_path, "Loan", "eval.episodes=2", *overrides, **kwargs)
    assert (result.eval_return, result.cut_episodes, record(tmp_path)["cut_episodes"]) == (cut, 2, 2)
    assert logged(tmp_path, "eval/cut_episodes") == [2, 2, 2]
    scores = evaluate(tmp_path, episodes=3)
    assert (scores.returns, scores.cut_episodes) == ([cut] * 3, 3)
    assert "cut off 2 episodes" in " ".join(result.describe()) and "cut off 3 episodes" in scores.describe()


@pytest.mark.parametrize(("pages", "stay", "noise"), [(50, 1, 0), (3, 1, 0), (4, 25, 0), (50, 1, 1e-6)])
def test_a_task_that_counts_its_resets_is_played_in_order(tmp_path, pages, stay, noise):
    trained(tmp_path, "Pages", "train.steps=30", pages=pages, stay=stay, noise=noise)
    expected = [number // stay % pages for number in range(100)]
    assert evaluate(tmp_path).returns == pytest.approx(expected, abs=1e-5)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("workers", [0, 1])
def test_a_task_whose_episodes_differ_only_late_is_played_in_order(tmp_path, workers):
    trained(tmp_path, "Tape", "train.steps=20", after=60)
    assert evaluate(tmp_path, overrides=[f"env.workers={workers}"]).returns == [0] * 60 + [1] * 40


@pytest.mark.parametrize("count", [1, 10])
def test_each_evaluation_of_such_a_task_has_its_first_episodes_and_the_retest_the_next(tmp_path, count):
    result = trained(tmp_path, "Pages", f"eval.count={count}", pages=50)
    assert logged(tmp_path, "eval/return") == [fmean(range(10))] * 3
    assert result.best_return == fmean(range(10, 20))


def test_the_best_policy_is_scored_on_episodes_of_another_purpose(tmp_path):
    result = trained(tmp_path, "Seeds")
    assert (result.eval_return, result.final_return) == (Purpose.SELECT, Purpose.SELECT)
    assert result.best_return == record(tmp_path)["best_return"] == Purpose.TEST
    assert compare(tmp_path, checkpoint="best").groups[0].iqm == Purpose.TEST


def test_the_retest_plays_none_of_the_episodes_that_eval_plays(tmp_path):
    result = trained(tmp_path, "Lottery")
    others = [*logged(tmp_path, "eval/return"), evaluate(tmp_path, episodes=10).mean_return]
    assert result.best_return not in others


def test_the_retest_is_of_the_best_policy_and_not_the_last(tmp_path):
    result = trained(
        tmp_path, "Choice", f"train.callbacks={TASKS}:Saboteur", "agent.lr=0.05", "train.steps=101"
    )
    assert (result.eval_return, result.best_return) == (0, 1)


def test_a_lone_evaluation_chose_nothing_until_the_run_is_extended(tmp_path):
    assert trained(tmp_path, "Seeds", "eval.every=null").best_return == Purpose.SELECT
    assert resume(tmp_path, ["train.steps=80"]).best_return == Purpose.TEST


def test_the_evaluation_that_stopped_a_run_is_not_its_score(tmp_path):
    result = trained(tmp_path, "Seeds", "train.stop_at=1")
    assert (result.steps, result.eval_return) == (20, Purpose.SELECT)
    shown = [list_runs(tmp_path)[0].eval_return, compare(tmp_path).groups[0].iqm]
    assert [result.final_return, result.best_return, *shown] == [Purpose.TEST] * 4


def test_a_run_that_is_stopped_in_its_retest_has_no_best_return_and_owes_it(tmp_path, monkeypatch):
    def stopped(evaluator, weights, step, on_step):
        raise StopRequested

    whole = trained(tmp_path / "whole", "Lottery")
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(RunEvaluator, "retest", stopped)
        trained(run := tmp_path / "stopped", "Lottery")
    assert (record(run)["steps"], record(run)["best_return"], len(logged(run, "eval/return"))) == (
        60,
        None,
        3,
    )
    assert resume(run).best_return == whole.best_return
    assert_same_run(run, tmp_path / "whole")


def test_an_evaluation_too_large_to_hold_is_refused():
    with pytest.raises(ConfigError, match=r"eval\.episodes.*1,?000,?000"):
        load_config("cartpole", ["eval.episodes=1e10"])


@pytest.mark.parametrize("log_episodes", [True, False])
def test_a_callback_gets_all_that_is_logged(tmp_path, log_episodes):
    overrides = [f"train.callbacks={TASKS}:Tracker", f"train.log_episodes={log_episodes}"]
    trained(tmp_path, "Pages", *overrides, pages=100)
    points, at_logs = ast.literal_eval((tmp_path / "seen.txt").read_text())
    assert points == logged_points(tmp_path)
    assert at_logs == [(30, fmean(range(30))), (60, fmean(range(30, 60)))]
