"""`eval.env` and `eval.metric`: choosing the best policy on another task, and by another measure."""

import shutil
from pathlib import Path

import pytest
from period_tasks import Market
from run_kit import StopAfter, assert_same_run, logged_points

from rlrun.core.config.evaluation import evaluated
from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError, Interrupted
from rlrun.engine.evaluation.diagnosis import likely_cause
from rlrun.training import check, evaluate, load_policy, resume, train

TASKS = Path(__file__).parents[1] / "period_tasks.py"
STUDY = {
    "env": {"id": f"{TASKS}:Market", "kwargs": {"start": 0, "end": 40}},
    "agent": {"gamma": 0, "lr": 2e-3, "network": {"hidden": [32]}},
    "buffer": {"n_step": 1},
    "train": {"steps": 1200, "warmup": 80, "batch_size": 16, "threads": 1},
    "eval": {"every": 100, "episodes": 1, "env": {"kwargs": {"start": 40, "end": 240}}},
}


def curve(run, tag):
    return {step: value for name, step, value in logged_points(run) if name == tag}


def latest_best(values, sign=1):
    return max(values, key=lambda step: (sign * values[step], step))


def by_hand(policy, **period):
    env, total, is_over = Market(**period), 0.0, False
    observation, _ = env.reset()
    while not is_over:
        observation, reward, is_over, _, _ = env.step(policy.act(observation))
        total += reward
    return total


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return train(STUDY, out=tmp_path_factory.mktemp("study") / "run")


def test_on_a_task_that_overfits_best_is_the_best_of_validation(study, tmp_path):
    best, last = (load_policy(study.run_dir, name) for name in ("best", "last"))
    validation = curve(study.run_dir, "eval/return")
    assert study.best_step == latest_best(validation) < study.steps
    assert by_hand(best, start=40, end=240) == max(validation.values()) > by_hand(last, start=40, end=240)
    assert by_hand(last, start=0, end=40) == 40  # It knows its training period by heart.
    plain = train(STUDY, ["eval.env=null"], tmp_path / "plain")
    assert plain.best_step > study.best_step
    assert curve(plain.run_dir, "episode/return") == curve(study.run_dir, "episode/return")


@pytest.mark.parametrize(
    ("overrides", "start", "end"),
    [
        ([], 40, 240),
        (["env.kwargs={start: 240, end: 399}"], 240, 399),
        (["env.kwargs.start=0"], 0, 240),
        (["eval.env.kwargs.end=100"], 40, 100),
        (["eval.env.kwargs.end=100", "env.kwargs.end=70"], 40, 100),
        (["eval.env=null"], 0, 40),
        (["eval.env=null", "env.kwargs.end=70"], 0, 70),
        (["env.kwargs=null", "env.kwargs.start=3"], 3, 20),
    ],
)
def test_a_period_on_the_command_line_wins_over_that_of_validation(study, overrides, start, end):
    scores = evaluate(study.run_dir, episodes=1, overrides=overrides)
    assert scores.lengths == [end - start]
    assert scores.mean_return == by_hand(load_policy(study.run_dir), start=start, end=end)


@pytest.mark.parametrize(("metric", "sign"), [("buys", 1), ("-buys", -1)])
def test_the_metric_chooses_best_and_stops_the_run(tmp_path, metric, sign):
    short = [f"eval.metric={metric}", "train.steps=600"]
    result = train(STUDY, short, tmp_path / "run")
    buys = curve(result.run_dir, "eval/buys")
    assert result.best_step == latest_best(buys, sign)
    assert f"{buys[result.best_step]:g} for the best policy" in result.describe()[2]
    goal = buys[result.best_step]
    stopped = train(STUDY, [*short, f"train.stop_at={goal}"], tmp_path / "stopped")
    assert stopped.steps == min(step for step in buys if buys[step] == goal)


def test_an_evaluation_in_which_an_episode_lacks_the_metric_is_the_worst(tmp_path, caplog):
    cut = ["eval.metric=-buys", "eval.max_steps=5", "train.steps=200", "train.stop_at=1000"]
    assert train(STUDY, cut, tmp_path / "run").steps == 200
    assert "did not report buys" in caplog.text


def test_a_validated_run_resumes_exactly(study, tmp_path):
    with pytest.raises(Interrupted):
        train(STUDY, out=tmp_path / "run", stop=StopAfter(1500))
    with pytest.raises(ConfigError, match="cannot change on resume"):
        resume(tmp_path / "run", ["eval.env.kwargs.end=100"])
    resume(tmp_path / "run")
    assert_same_run(tmp_path / "run", study.run_dir)


def test_inputs_are_scaled_as_in_training_whatever_the_bounds_of_evaluation(tmp_path):
    result = train(STUDY, ["env.rescale=true", "eval.env.kwargs.bound=99", "train.steps=200"], tmp_path / "a")
    assert result.eval_return == by_hand(load_policy(result.run_dir, "last"), start=40, end=240)


def test_keywords_that_validation_drops_stay_dropped_in_a_test(tmp_path):
    run = train(STUDY, ["eval.env.kwargs=null", "train.steps=100"], tmp_path / "run").run_dir
    assert evaluate(run, episodes=1, overrides=["env.kwargs.start=5"]).lengths == [15]


def test_code_and_data_that_only_evaluation_names_are_stored(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    shutil.copy(TASKS, project / "held_out.py")
    (project / "period.txt").write_text("100 130")
    (project / "run.yaml").write_text(
        f"env: {{id: {TASKS}:Market}}\ntrain: {{steps: 50, threads: 1}}\n"
        "eval: {episodes: 1, env: {id: held_out.py:from_file, kwargs: {name: period.txt}}}"
    )
    result = train(project / "run.yaml", out=tmp_path / "run")
    shutil.rmtree(project)
    assert evaluate(result.run_dir, episodes=1).lengths == [30]
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "stranger"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "stranger"))
    with pytest.raises(InputError, match=r"held_out\.py"):
        evaluate(result.run_dir, episodes=1)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["eval.env.kwargs.features=3"], r"eval\.env: its task has other observations.*\[3\].*\[16\]"),
        (["eval.env.kwargs.strat=3"], r"eval\.env\.kwargs: Market got an unexpected"),
        (["eval.env.kwarg.start=3"], r"eval\.env\.kwarg: unknown key\. Did you mean kwargs"),
        (["eval.env.history=2"], r"eval\.env\.history: must equal env\.history"),
        (["eval.env.count=2"], r"eval\.env\.count: does not change"),
        (["eval.env.kind=atari"], r"eval\.env\.kind: must be that of env"),
        ([f"env.id={TASKS}:Leaky"], "share state"),
        (["eval.metric=byus"], "an episode of random play ended with no number under byus"),
        (["eval.metric=-"], "must name a measure"),
    ],
)
def test_what_cannot_work_is_refused_before_training(overrides, message):
    with pytest.raises(ConfigError, match=message):
        check(STUDY, overrides)


@pytest.mark.parametrize(
    ("env", "override"),
    [
        ({"kind": "connect4"}, "eval.env.eval_opening=2"),
        ({"kind": "connect4"}, "eval.metric=length"),
        ({"kind": "atari", "id": "Pong"}, "eval.metric=profit"),
        ({"kind": "search", "objective": "branin"}, "eval.metric=length"),
        ({"kind": "search", "objective": "branin"}, "eval.env.trials=3"),
    ],
)
def test_a_kind_refuses_what_means_nothing_to_it(env, override):
    with pytest.raises(ConfigError) as refusal:
        load_config({"env": env}, [override])
    assert override.startswith(refusal.value.key)


def test_the_defaults_of_a_kind_hold_in_its_task_of_evaluation():
    env = {"kind": "atari", "id": "Pong", "sticky_actions": 0}
    config = evaluated(load_config({"env": env}, ["eval.env={sticky_actions: null, mode: 1}"]))
    assert (config.env.sticky_actions, config.env.mode) == (0.25, 1)


@pytest.mark.slow
def test_a_search_scores_a_trial_by_its_metric_on_validation(tmp_path):
    tuned = STUDY | {"train": {"steps": 20}, "eval": STUDY["eval"] | {"metric": "-length"}}
    env = {"kind": "search", "objective": {"config": tuned}, "trials": 2}
    result = train({"env": env | {"space": {"agent.lr": {"low": 0.1, "high": 1}}}}, out=tmp_path / "run")
    assert result.best_score == -200
    with pytest.raises(ConfigError, match=r"Remove the search's env\.direction"):
        check(result.run_dir / "config.yaml", ["env.direction=minimize"])


def test_a_run_that_learns_only_its_training_task_is_diagnosed_so():
    logs = {"episode/return": [0, 1, 5, 6, 7, 8, 20, 21], "episode/length": [40] * 8, "eval/return": [0, 0]}
    logs |= {"eval/predicted_return": [], "train/q_mean": []}
    assert likely_cause(load_config(STUDY), logs, [0, 1], 5000)[0] == "overfitted"
