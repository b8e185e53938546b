"""Users' own tasks, through whole runs."""

import json
import random
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from run_kit import assert_same_run, logged_points, small_run, stopped_run, write_config
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.errors import ConfigError
from rlrun.engine.evaluation.episodes import Evaluation
from rlrun.training import check, evaluate, load_policy, resume

TASKS = Path(__file__).with_name("own_tasks.py")


def task(name):
    return f"env.id={TASKS}:{name}"


def logged(run, tag):
    return [value for name, _, value in logged_points(run) if name == tag]


def test_joint_actions_are_learned_within_their_mask_and_given_as_the_task_takes_them(tmp_path, diagnosed):
    result = small_run(tmp_path / "run", task("Levers"), "agent.gamma=0", "buffer.n_step=1", "train.every=1")
    assert result.eval_return == 5 and result.diagnosis is None
    policy = load_policy(result.run_dir)
    first, second = policy.act(1, mask=([0, 0, 1], [1, 1]))
    assert (first, second.tolist(), len(policy.q_values(1))) == (2, [11], 6)


def test_an_export_lists_the_joint_actions(tmp_path):
    onnx = pytest.importorskip("onnx")
    from rlrun.training import export_policy

    run = small_run(tmp_path / "run", task("Levers"), "train.steps=50").run_dir
    done = export_policy(run, tmp_path / "p.onnx")
    facts = json.loads({each.key: each.value for each in onnx.load(done.path).metadata_props}["rlrun"])
    assert facts["joint_actions"] == done.joint_actions == [[a, [b]] for a in range(3) for b in (10, 11)]


def test_an_entry_called_mask_that_fits_the_actions_needs_env_masks(tmp_path):
    with pytest.raises(ConfigError, match=r"env.masks=true.*env.masks=false"):
        small_run(tmp_path / "guess", task("Tour"))
    assert not check(write_config(tmp_path), [task("Sensors"), "env.masks=false"]).masked
    policy = load_policy(small_run(tmp_path / "run", task("Tour"), "env.masks=true").run_dir)
    assert [policy.act({"left": 1, "mask": mask}) for mask in np.eye(3, dtype=np.int8)] == [0, 1, 2]
    other = small_run(tmp_path / "other", task("Tour"), "env.kwargs.size=4", "train.steps=50").run_dir
    assert load_policy(other).act({"left": 3, "mask": np.zeros(4, np.int8)}) in range(3)


@pytest.mark.parametrize("log_episodes", [True, False])
def test_success_and_info_are_logged_and_resume_exactly(tmp_path, caplog, log_episodes):
    keys = (
        task("Reporting"),
        "env.info=[total, step, cost.fuel, totl]",
        f"train.log_episodes={log_episodes}",
        "agent.lr=1e-9",
    )
    run = small_run(tmp_path / "run", *keys).run_dir
    assert "no number under totl" in caplog.text and "Did you mean total?" in caplog.text
    for part in ("episode", "eval"):
        returns = logged(run, f"{part}/return")
        assert logged(run, f"{part}/total") == pytest.approx(returns)
        assert logged(run, f"{part}/cost.fuel") == pytest.approx([2 * each for each in returns])
        assert set(logged(run, f"{part}/info_step")) == {5}
    if log_episodes:
        returns, successes = logged(run, "episode/return"), logged(run, "episode/success_rate")
        assert successes == [each >= 3 for each in returns[-len(successes) :]] and set(successes) == {0, 1}
        assert max(returns[: -len(successes)], default=0) < 3
    stopped_run(tmp_path / "stopped", 133, *keys)
    assert_same_run(resume(tmp_path / "stopped").run_dir, run)


def test_once_an_evaluation_reports_success_the_later_ones_log_their_failure(tmp_path, monkeypatch):
    plain, reports = Evaluation.metrics, iter([{"eval/success_rate": 1.0}])
    monkeypatch.setattr(Evaluation, "metrics", lambda self: plain(self) | next(reports, {}))
    assert logged(small_run(tmp_path / "run").run_dir, "eval/success_rate") == [1, 0, 0, 0]


def test_eval_gives_the_success_rate_even_of_episodes_that_it_cuts_off(tmp_path):
    run = small_run(tmp_path / "run", task("Reporting"), "env.info=total", "train.steps=41").run_dir
    arguments = ["eval", str(run), "eval.epsilon=1", "eval.max_steps=4", "--episodes", "40"]
    found = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert 0 < found["success_rate"] == fmean(score >= 3 for score in found["returns"]) < 1
    assert found["total"] == found["mean_return"]
    assert f"Success rate {found['success_rate']:.1%}." in CliRunner().invoke(app, arguments).stdout


def test_returns_are_those_before_normalize_reward_whose_statistics_resume(tmp_path):
    wrappers = "env.wrappers=[NormalizeReward, {name: ClipReward, kwargs: {max_reward: 0.5}}]"
    run = small_run(tmp_path / "run", wrappers).run_dir
    assert logged(run, "episode/return") == logged(run, "episode/length")
    scores = evaluate(run, episodes=3)
    assert scores.returns == scores.lengths
    stopped_run(tmp_path / "stopped", 170, wrappers)
    assert_same_run(resume(tmp_path / "stopped").run_dir, run)


GLOBAL = """
import random
import gymnasium as gym
import numpy as np

from numpy.random import rand as pick

AT_IMPORT = pick()

class Task(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Discrete(2)

    def __init__(self):
        self.offset = random.random() + AT_IMPORT

    def reset(self, seed=None, options=None):
        self.time = 0
        return np.float32([self.offset]), {}

    def step(self, action):
        self.time += 1
        noise = %s if self.time > 2 else 0
        return np.float32([self.offset + noise]), action * noise, self.time == 7, False, {}
"""


@pytest.fixture
def global_task(tmp_path):
    def write(draw):
        (tmp_path / "noisy.py").write_text(GLOBAL % draw)
        return f"env.id={tmp_path / 'noisy.py'}:Task", "env.count=2"

    return write


@pytest.mark.sampled(1)
@pytest.mark.parametrize("draw", ["np.random.normal()", "random.random()", "pick()"])
def test_one_seed_gives_one_run_and_leaves_the_scripts_generators_alone(tmp_path, global_task, draw):
    def next_draws():
        return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]

    keys, before = global_task(draw), next_draws()
    run = small_run(tmp_path / "run", *keys).run_dir
    scores = evaluate(run, episodes=2).returns
    assert next_draws() == before
    random.random(), np.random.rand()
    stopped_run(tmp_path / "stopped", 77, *keys)
    assert_same_run(resume(tmp_path / "stopped").run_dir, run)
    assert evaluate(run, episodes=2).returns == scores
    other = small_run(tmp_path / "other", *keys, "seed=1", "agent.epsilon=1", "train.steps=60").run_dir
    assert not set(logged(other, "episode/return")) & set(logged(run, "episode/return")) - {0}


def test_a_task_that_samples_its_spaces_or_drops_its_seed_still_repeats(tmp_path):
    runs = [small_run(tmp_path / name, task("Sampling"), "train.steps=100").run_dir for name in "ab"]
    assert_same_run(*runs)


def test_a_task_that_renders_floats_and_takes_no_render_mode_is_filmed(tmp_path):
    av = pytest.importorskip("av")
    run = small_run(tmp_path / "run", task("Drawing"), "train.steps=50").run_dir
    load_policy(run).record(tmp_path / "film.mp4")
    with av.open(tmp_path / "film.mp4") as film:
        frames = [frame.to_ndarray(format="rgb24") for frame in film.decode(video=0)]
    assert len(frames) == 6 and np.mean(frames) == pytest.approx(127.5, abs=3)
