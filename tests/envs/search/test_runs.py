import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from run_kit import StopAfter, assert_logs_agree, flip_bit, logged_points, record, rl, write_config
from search_kit import BOWL, calls, in_this_process, search, table, write_search  # noqa: F401

from rlrun.core.config import yaml_text
from rlrun.core.errors import ConfigError, InputError, Interrupted, RunError
from rlrun.training import check, evaluate, load_player, load_policy, resume, train

pytestmark = pytest.mark.usefixtures("in_this_process")
KNOWN = [{"params": {"x": x, "y": 1}, "score": (x - 0.3) ** 2 + 4} for x in (0, 0.5, 1)]


def test_a_search_calls_its_objective_once_a_trial_and_reports_the_best(tmp_path):
    reports = []
    result = train(
        write_search(tmp_path, trials=40, burn_in=KNOWN), out=tmp_path / "run", on_progress=reports.append
    )
    run, rows = result.run_dir, table(result.run_dir)
    assert len(calls(tmp_path)) == result.trials == reports[-1].trials == 40
    assert [row["status"] for row in rows] == ["burn-in"] * 3 + ["complete"] * 40
    assert [{name: float(row[name]) for name in "xy"} for row in rows[3:]] == calls(tmp_path)
    best = np.minimum.accumulate([float(row["score"]) for row in rows])[3:].tolist()
    assert [value for tag, _, value in logged_points(run) if tag == "search/best_score"] == best
    assert result.best_score == reports[-1].eval_return == record(run)["best_score"] == best[-1] < 1e-3
    assert yaml_text.read(run / "best_params.yaml") == result.best_params
    assert [value for tag, _, value in logged_points(run) if tag == "buffer/size"][-1] == 2 * 43
    assert_logs_agree(run)
    assert evaluate(run).returns == [result.best_score]
    assert calls(tmp_path)[40:] == [result.best_params]


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("override", "model"), [("seed=0", "gp"), ("agent.model=ensemble", "ensemble")])
def test_q_has_learned_where_the_best_values_are(tmp_path, override, model):
    policy = load_policy(search(tmp_path, BOWL, override, trials=40).run_dir, "last")
    assert policy.config.agent.model == model
    assert policy.act([0, 0, 0]) == policy.best_params["x"]
    assert abs(policy.q_values([0, 0, 0]).argmax() - 30) < 10
    assert abs(policy.q_values([0.3, 0, 1]).argmax() - 25) < 10


@pytest.mark.parametrize(("model", "updates"), [("gp", 1), ("ensemble", 20)])
def test_burn_in_is_learned_from_before_the_first_trial(tmp_path, model, updates):
    grid = [(x, y) for x in np.linspace(0, 1, 5).tolist() for y in np.linspace(-2, 2, 4).tolist()]
    known = [{"params": {"x": x, "y": y}, "score": (x - 0.3) ** 2 + (y + 1) ** 2} for x, y in grid]
    result = search(tmp_path, BOWL, f"agent.model={model}", trials=4, burn_in=known)
    assert result.updates == (10 + 4) * updates
    assert result.best_score < min(trial["score"] for trial in known) / 3


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("body", "env"),
    [
        (BOWL.replace("return", "return 1e9 + 7 * (") + ")", {}),
        (BOWL.replace("return", "return 1e-200 * (") + ")", {}),
        (BOWL.replace("return", "return -1e200 * (") + ")", {"direction": "maximize"}),
        (BOWL, {"reward": "every_step"}),
    ],
)
def test_neither_scale_offset_sign_nor_reward_mode_changes_the_trials(tmp_path, body, env):
    search(tmp_path / "plain", trials=20)
    search(tmp_path / "other", body, trials=20, **env)
    assert calls(tmp_path / "other") == calls(tmp_path / "plain")


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "buffer", ["{kind: uniform}", "{kind: prioritized}", "{capacity: 70, replacement: false}"]
)
def test_any_sampler_serves(tmp_path, buffer):
    assert search(tmp_path, BOWL, f"buffer={buffer}", trials=25, burn_in=KNOWN).best_score < 0.1


def test_no_trial_repeats_until_the_space_runs_out(tmp_path):
    space = {"n": {"low": 1, "high": 4, "type": "int"}, "c": {"choices": ["a", "b", "c"]}}
    result = search(tmp_path, "return params['n'] + len(params.pop('c'))", space=space, trials=15)
    assert len({json.dumps(params) for params in calls(tmp_path)[:12]}) == 12
    assert (result.trials, result.best_score, list(result.best_params)) == (15, 2, ["n", "c"])


def test_a_goal_ends_a_search_early_in_its_own_direction(tmp_path):
    assert search(tmp_path, "return 10 - call", "train.stop_at=4").trials == 6


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("failure", "error"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("float('nan')", "the score is nan"),
        ("None", "must return one number"),
        ("sys.exit(3)", "SystemExit: 3"),
    ],
)
def test_failed_trials_keep_their_error_and_are_steered_away_from(tmp_path, failure, error):
    body = f"return {failure} if params['x'] > 0.5 else -1e6 + (params['x'] - 0.3) ** 2 + params['y'] ** 2"
    result = search(tmp_path, body, trials=40, give_up_after=6)
    failed = [row for row in table(result.run_dir) if row["status"] == "failed"]
    assert all(error in row["error"] and row["score"] == "" for row in failed)
    assert 5 <= len(failed) == result.failed_trials <= 10  # Five are in the opening; chance would give 20.
    assert result.best_score < -1e6 + 0.01
    assert "NaN" not in (result.run_dir / "metrics.jsonl").read_text()


def test_a_search_that_only_fails_stops_with_the_cause_and_can_go_on_once_mended(tmp_path):
    with pytest.raises(RunError, match=r"(?s)first 5 trials all failed.*objective.py.*FileNotFoundError"):
        search(tmp_path, "return float(CALLS.with_name('data').read_text())")
    assert (len(calls(tmp_path)), record(tmp_path / "run")["status"]) == (5, "failed")
    with pytest.raises(InputError, match="no trial has a score"):
        load_policy(tmp_path / "run", "last")
    (tmp_path / "data").write_text("2")
    result = resume(tmp_path / "run")
    assert (len(calls(tmp_path)), result.failed_trials, result.best_score) == (14, 5, 2)
    (tmp_path / "data").unlink()
    with pytest.raises(RunError, match=r"first 5 trials since resuming.*\n  File \S*objective.py"):
        resume(tmp_path / "run", ["env.trials=100"])
    assert len(calls(tmp_path)) == 19


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("cut", "reward"), [(1, "terminal"), (24, "every_step")])
def test_a_killed_search_repeats_only_the_trial_that_was_cut_off(tmp_path, cut, reward):
    env = {"trials": 26, "burn_in": KNOWN, "reward": reward}
    whole = search(tmp_path / "whole", **env)
    body = f"if call == {cut}: os.kill(os.getppid(), signal.SIGKILL); signal.pause()\n    {BOWL}"
    done = rl("train", write_search(tmp_path / "cut", body, **env), "--out", tmp_path / "run")
    assert done.returncode == -signal.SIGKILL
    assert len(table(tmp_path / "run")) == 3 + cut - 1
    result, expected = resume(tmp_path / "run"), calls(tmp_path / "whole")
    assert calls(tmp_path / "cut") == expected[:cut] + expected[cut - 1 :]
    assert table(result.run_dir) == table(whole.run_dir)
    for name, array in load_policy(whole.run_dir, "last").weights().items():
        np.testing.assert_array_equal(load_policy(result.run_dir, "last").weights()[name], array)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("reward", ["terminal", "every_step"])
def test_a_search_stopped_within_trials_and_then_extended_equals_a_longer_one(tmp_path, reward):
    whole = search(tmp_path / "whole", trials=18, reward=reward)
    with pytest.raises(Interrupted):
        train(write_search(tmp_path, reward=reward), out=tmp_path / "run", stop=StopAfter(23))
    with pytest.raises(ConfigError, match=r"env\.space\.x\.high: cannot change.*env\.trials"):
        resume(tmp_path / "run", ["env.space.x.high=2"])
    assert resume(tmp_path / "run").trials == resume(tmp_path / "run").trials == 14
    assert resume(tmp_path / "run", ["env.trials=18"]).best_params == whole.best_params
    assert calls(tmp_path) == calls(tmp_path / "whole")


def test_paid_trials_stand_even_if_the_agent_would_now_choose_others(tmp_path, monkeypatch, caplog):
    run = search(tmp_path, trials=16).run_dir
    before = table(run)
    max(run.glob("checkpoints/state-*")).unlink()
    flip_bit(run / "trials/0000016.json", 60)
    monkeypatch.setattr("rlrun.envs.search.models.acquisition._STEP_SIZES", (0.3, 0.5))
    resume(run)
    assert table(run)[:15] == before[:15]
    assert len(calls(tmp_path)) == 17 and "That trial runs again" in caplog.text


def test_a_run_keeps_its_burn_in_and_is_burn_in_for_another(tmp_path):
    (tmp_path / "known.csv").write_text("x;y;score\n0,25;-1;0,0025\n")
    first = search(tmp_path, trials=3, burn_in="known.csv").run_dir
    assert check(tmp_path / "search.yaml").config["env"]["burn_in"] == [{"file": str(tmp_path / "known.csv")}]
    (tmp_path / "known.csv").unlink()
    moved = shutil.move(first, tmp_path / "moved")
    assert table(train(moved / "config.yaml", out=tmp_path / "again").run_dir) == table(moved)
    second = search(tmp_path / "second", trials=2, burn_in="../moved")
    assert [row["x"] for row in table(second.run_dir)[:4]] == [row["x"] for row in table(moved)]
    assert (second.trials, second.best_params) == (2, {"x": 0.25, "y": -1})


def tuning(tmp_path, space, **objective):
    objective = {"config": write_config(tmp_path).name} | objective
    return write_search(tmp_path, objective=objective, space=space, trials=3)


def test_a_tuned_config_scores_the_mean_of_its_seeds_and_is_ready_to_train(tmp_path):
    space = {
        "agent.lr": {"low": 1e-3, "high": 0.1, "log": True},
        "agent.network.hidden": {"choices": [[4], [6]]},
    }
    result = train(tuning(tmp_path, space, seeds=2), ["env.trials=6"], tmp_path / "run")
    (tmp_path / "small.yaml").unlink()
    assert result.best_score == max(float(row["score"]) for row in table(result.run_dir))
    assert result.estimated_score is None and "seeds that all trials shared" in "".join(result.describe())
    runs = [train(result.run_dir / "best_config.yaml", [f"seed={n}"], tmp_path / f"{n}") for n in (0, 1)]
    assert (runs[0].eval_return + runs[1].eval_return) / 2 == result.best_score
    assert yaml_text.read(result.run_dir / "best_config.yaml")["seed"] not in (0, 1)
    assert load_policy(runs[0].run_dir).config.agent.lr == result.best_params["agent.lr"]
    assert len(set(evaluate(result.run_dir, episodes=4).returns)) > 1  # Each on seeds of its own.


def test_a_stop_within_a_tuned_run_fails_no_trial(tmp_path):
    config = tuning(tmp_path, {"agent.gamma": {"low": 0.5, "high": 1}})
    with pytest.raises(Interrupted):
        train(config, out=tmp_path / "run", stop=StopAfter(500))
    assert [row["status"] for row in table(tmp_path / "run")] == ["complete"]
    assert resume(tmp_path / "run").failed_trials == 0


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (
            {"agent.gama": {"low": 0, "high": 1}},
            "env.space: agent.gama: unknown key. Did you mean agent.gamma",
        ),
        ({"train.batch_size": {"low": 8, "high": 64}}, "train.batch_size: must be a whole number"),
        ({"agent.head.kind": {"choices": ["scalar", "c5l"]}}, "env.space: agent.head.kind: .*mean c51"),
        ({"seed": {"low": 0, "high": 9, "type": "int"}}, "only luck"),
    ],
)
def test_a_space_that_fits_no_config_is_refused_before_anything_is_written(tmp_path, space, message):
    with pytest.raises(ConfigError, match=message):
        train(tuning(tmp_path, space), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_search_is_no_player_and_no_first_weights(tmp_path):
    run = search(tmp_path, trials=1).run_dir
    with pytest.raises(InputError, match="two-player game"):
        load_player(run)
    with pytest.raises(ConfigError, match="is a search"):
        check("cartpole", [f"agent.init_from={run}"])


def test_the_presets_burn_in_holds_true_scores():
    from rlrun.envs.search.objectives.functions import hartmann

    for trial in check("search").config["env"]["burn_in"]:
        assert hartmann(np.array([*trial["params"].values()])) == pytest.approx(trial["score"], abs=1e-8)


@pytest.mark.slow
def test_the_digits_example_runs(tmp_path):
    example = Path(__file__).parents[3] / "examples/digits/config.yaml"
    result = train(example, ["env.trials=1", "env.space.kernel.choices=[poly]"], tmp_path)
    assert 0.1 < result.best_score < 1
