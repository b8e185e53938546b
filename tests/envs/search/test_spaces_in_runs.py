"""Conditional parameters and grids: in trials, in burn-in and in a config that is tuned."""

import json

import pytest
from run_kit import write_config
from search_kit import calls, in_this_process, search, table, write_search  # noqa: F401

from rlrun.core.errors import ConfigError
from rlrun.training import check, evaluate, load_policy, resume, train

pytestmark = pytest.mark.usefixtures("in_this_process")
SPACE = {
    "nesterov": {"choices": [False, True], "when": {"momentum": [0.6, 0.9]}},
    "opt": {"choices": ["adam", "sgd"]},
    "momentum": {"low": 0, "high": 1, "step": 0.3, "when": {"opt": "sgd"}},
}
BODY = "return -params.get('momentum', 0.1) - params.get('nesterov', 0)"


def test_each_distinct_trial_of_a_conditional_grid_runs_once_and_comes_back_as_burn_in(tmp_path):
    result = search(tmp_path, BODY, space=SPACE, trials=7)
    expected = [{"opt": "adam"}, {"opt": "sgd", "momentum": 0}, {"opt": "sgd", "momentum": 0.3}]
    expected += [
        {"nesterov": flag, "opt": "sgd", "momentum": each} for flag in (False, True) for each in (0.6, 0.9)
    ]
    assert all(params in calls(tmp_path) for params in expected)
    assert result.best_params == load_policy(result.run_dir).best_params == expected[-1]
    again = search(tmp_path / "again", BODY, space=SPACE, trials=1, burn_in="../run").run_dir
    assert [[row[name] for name in SPACE] for row in table(again)[:7]] == [
        [row[name] for name in SPACE] for row in table(result.run_dir)
    ]


def test_a_sheet_may_leave_absent_values_blank_or_filled_and_its_summaries_are_skipped(tmp_path, caplog):
    rows = ["name,opt,momentum,pool,score", "a,adam,,max,1", "b,adam,0.5,max,2", "c,sgd,0.30000001,avg2,3"]
    rows += ["d,sgd,0.5,max,4", "e,sgd,,max,5", "Min,adam,0,,0", "Std Dev:,adam,0,,0"]
    (tmp_path / "known.csv").write_text("\n".join(rows))
    known = table(search(tmp_path, BODY, space=SPACE, trials=1, burn_in="known.csv").run_dir)[:-1]
    assert [(row["score"], row["momentum"]) for row in known] == [("1.0", ""), ("2.0", ""), ("3.0", "0.3")]
    for cause in (
        "row 5 is skipped: momentum 0.5 is not among",
        "row 6",
        "row 7 is skipped: its label Min",
        "row 8",
    ):
        assert cause in caplog.text


@pytest.mark.parametrize(
    ("override", "why"),
    [
        ("momentum.when={opts: sgd}", "Did you mean opt"),
        ("momentum.when.opt=sdg", "none of its choices"),
        ("momentum.when.opt=[]", "no value"),
        ("momentum.step=null", "continuous"),
        ("opt.when={nesterov: true}", "depend on each other"),
        ("momentum.step=2", "at least once"),
        ("opt.step=1", "either choices"),
        ("n={low: 1, high: 9, step: 2, log: true}", "linear scale"),
        ("n={low: 1, high: 9, step: 1.5, type: int}", "whole number"),
    ],
)
def test_a_condition_or_a_step_that_cannot_work_is_refused(tmp_path, override, why):
    with pytest.raises(ConfigError, match=why):
        check(write_search(tmp_path, space=SPACE), [f"env.space.{override}"])


def test_overrides_keep_or_change_a_condition(tmp_path):
    config = write_search(
        tmp_path, space={"opt": SPACE["opt"], "sgd.m": SPACE["momentum"], "m": SPACE["momentum"]}
    )
    overrides = ["env.space.m.choices=[0, 1]", "env.space.sgd.m.when.opt=adam"]
    space = check(config, overrides).config["env"]["space"]
    assert space["m"] == {"choices": [0, 1], "when": {"opt": "sgd"}}
    assert space["sgd.m"] == SPACE["momentum"] | {"when": {"opt": "adam"}}


@pytest.mark.parametrize("words", [["{opt}:{momentum}"], ["{opt}", "--set", "m={momentum}"]])
def test_a_word_that_could_not_be_left_out_is_refused(tmp_path, words):
    objective = {"command": ["echo", *words, "{nesterov}"]}
    with pytest.raises(ConfigError, match="an argument of its own"):
        check(write_search(tmp_path, objective=objective, space=SPACE))


def test_a_tuned_key_applies_only_where_its_kind_has_it(tmp_path):
    space = {
        "buffer.alpha": {"low": 0.1, "high": 1},
        "buffer.kind": {"choices": ["uniform", "prioritized"]},
        "buffer.n_step": {"choices": [1, 2]},
        "agent.head": {"choices": [{"kind": "scalar"}, {"kind": "c51"}]},
        "agent.head.atoms": {"choices": [5, 7]},
    }
    objective = {"config": {"extends": write_config(tmp_path).name, "train": {"steps": 60}}}
    result = search(tmp_path, objective=objective, space=space, trials=6)
    rows = table(result.run_dir)
    assert result.failed_trials == 0 and all(row["buffer.n_step"] for row in rows)
    assert {(row["buffer.kind"], bool(row["buffer.alpha"])) for row in rows} == {
        ("uniform", False),
        ("prioritized", True),
    }
    assert {("c51" in row["agent.head"]) == bool(row["agent.head.atoms"]) for row in rows} == {True}
    assert resume(result.run_dir, ["env.trials=7"]).failed_trials == 0


TASK = """
import gymnasium as gym

class Pay(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action): return 0, 5.0, True, False, {}
"""


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2])
def test_a_tuned_configs_code_runs_as_it_was_stored(tmp_path, count):
    (task := tmp_path / "task.py").write_text(TASK)
    tuned = {"env": {"id": "task.py:Pay"}, "train": {"steps": 20, "warmup": 10}, "eval": {"episodes": 1}}
    (tmp_path / "tuned.yaml").write_text(json.dumps(tuned))
    space = {"agent.gamma": {"low": 0.5, "high": 1}}
    run = search(tmp_path, objective={"config": "tuned.yaml"}, space=space, trials=1).run_dir
    task.write_text(TASK.replace("5.0", "7.0"))
    resume(run, ["env.trials=2", f"env.count={count}"])
    assert evaluate(run).returns == [5]
    resume(run, ["env.trials=3"], use_edits=True)
    assert [row["score"] for row in table(run)] == ["5.0", "5.0", "7.0"]
    assert train(run / "best_config.yaml", out=tmp_path / "best").eval_return == 7
