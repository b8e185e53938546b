"""What a search reports, and the files that it leaves for people."""

import json

import numpy as np
import pytest
from search_kit import BOWL, calls, in_this_process, search, table  # noqa: F401

from rlrun.core.config import yaml_text
from rlrun.core.config.loader import code_references, load_config
from rlrun.core.errors import ConfigError
from rlrun.envs.search.models.held_out import estimate, is_predictable
from rlrun.training import check, resume, train

pytestmark = pytest.mark.usefixtures("in_this_process")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_the_luckiest_trial_of_pure_noise_stands_beside_an_estimate_and_nothing_mattered(tmp_path, direction):
    body = "return 100 + __import__('random').Random(call).gauss(0, 1)"
    result = search(tmp_path, body, trials=30, direction=direction)
    low, high = result.estimated_interval
    assert abs(result.best_score - 100) > 1.5 and abs(result.estimated_score - 100) < 0.7 and low < 100 < high
    assert result.importance is result.best_return is None and len(calls(tmp_path)) == 30
    text = "\n".join(result.describe())
    assert "luckiest" in text and f"estimates {result.estimated_score:.6g}" in text and "mattered" not in text


def test_without_noise_the_estimate_bears_out_the_best_score(tmp_path):
    result = search(tmp_path, trials=25)
    assert result.estimated_score == pytest.approx(result.best_score, abs=0.01)  # Scores reach 9.


@pytest.mark.slow
def test_over_many_searches_of_noise_the_estimate_is_free_of_luck_and_no_trial_is_predictable():
    rng, estimates = np.random.default_rng(0), []
    for _ in range(12):
        points, rewards = rng.random((15, 2)), np.sort(rng.normal(size=15))
        estimates.append(estimate(points[-1], points[:-1], rewards[:-1], [0, 0])[1])
        assert not is_predictable(points, rewards, [0, 0])
    assert abs(np.mean(estimates)) < 0.4  # The expected maximum of 15 is 1.74.


@pytest.mark.sampled(2)
@pytest.mark.parametrize("name", ["trials.csv", "best_params.yaml"])
@pytest.mark.parametrize("how", ["append", "replace", "cut"])
def test_an_edit_of_a_searchs_file_is_kept(tmp_path, name, how):
    run = search(tmp_path, trials=3).run_dir
    own = (run / name).read_bytes()
    cut = b"".join(own.splitlines(keepends=True)[:-1])
    edited = {"append": own + b"# mine\n", "replace": own.replace(b"x", b"X"), "cut": cut}[how]
    (run / name).write_bytes(edited)
    resume(run)
    assert [path.read_bytes() for path in run.glob("*.changed*")] == [edited]
    assert (run / name).read_bytes() == own


def test_files_that_a_kill_left_behind_the_trials_are_no_edit(tmp_path):
    run = search(tmp_path, "return -call", trials=3).run_dir
    older = {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    resume(run, ["env.trials=4"])
    max(run.glob("checkpoints/state-*")).unlink()
    for path, data in older.items():
        path.write_bytes(data)
    assert resume(run, ["env.trials=4"]).best_score == -4
    assert len(table(run)) == len(calls(tmp_path)) == 4 and not list(run.glob("*.changed*"))


TASKS = """
import gymnasium as gym

class Low(gym.Env):
    observation_space, action_space, pay = gym.spaces.Discrete(1), gym.spaces.Discrete(2), 1.0
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action): return 0, self.pay, True, False, {}

class High(Low):
    pay = 5.0
"""


def tuning(folder, space, **env):
    folder.mkdir(exist_ok=True)
    (folder / "tasks.py").write_text(TASKS)
    tuned = {"env": {"id": "CartPole-v1"}, "train": {"steps": 20, "warmup": 10}, "eval": {"episodes": 1}}
    env = {"kind": "search", "objective": {"config": tuned}, "space": space, "trials": 2} | env
    (folder / "search.yaml").write_text(json.dumps({"env": env}))
    return folder / "search.yaml"


def test_code_that_a_choice_names_is_copied_and_runs_and_the_best_config_is_ready_to_train(tmp_path):
    space = {"env.id": {"choices": ["tasks.py:Low", "tasks.py:High"]}}
    space["agent.gamma"] = {"choices": [0.5], "when": {"env.id": "tasks.py:High"}}
    known = {"params": {"env.id": "tasks.py:Low"}, "score": 1}
    run = train(tuning(tmp_path / "project", space, burn_in=known, trials=1), out=tmp_path / "run").run_dir
    assert [(row["score"], row["agent.gamma"]) for row in table(run)] == [("1.0", ""), ("5.0", "0.5")]
    assert (run / "code/tasks.py").read_text() == TASKS
    assert train(run / "best_config.yaml", out=tmp_path / "best").eval_return == 5
    best = yaml_text.read(run / "best_config.yaml")
    assert best["seed"] != 0 and best["format"] == 5
    (run / "best_config.yaml").write_text("mine")
    (tmp_path / "project/tasks.py").write_text(TASKS.replace("5.0", "7.0").replace("1.0", "7.0"))
    assert resume(run, ["env.trials=2"]).best_score == 5
    assert (run / "best_config.yaml.changed1").read_text() == "mine"


@pytest.mark.parametrize(
    "override",
    [
        "env.space.agent.backup.kind.choices=[greedy, own.py:A]",
        "env.space={agent.backup: {choices: [{kind: own.py:A}]}}",
        "env.space={agent.losses: {choices: [[], [{kind: own.py:A}]]}}",
    ],
)
def test_code_is_found_wherever_a_choice_names_it(tmp_path, monkeypatch, override):
    monkeypatch.chdir(tmp_path)
    config = load_config("search-cartpole", [override])
    assert code_references(config.model_dump()) == [f"{tmp_path}/own.py:A"]


def test_a_commands_choices_are_plain_text(tmp_path):
    space = {"env.id": {"choices": ["a.py:A"]}}
    config = tuning(tmp_path, space, objective={"command": ["echo", "{env.id}"]})
    assert check(config).config["env"]["space"] == space


def test_a_choice_whose_code_cannot_train_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"env\.space\.env\.id: .*Hihg.*Did you mean High"):
        check(tuning(tmp_path, {"env.id": {"choices": ["tasks.py:Low", "tasks.py:Hihg"]}}))
