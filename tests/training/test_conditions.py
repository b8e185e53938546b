"""Evaluating under other conditions, and watching."""

import json

import numpy as np
import pytest
from run_kit import contents, small_run
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.errors import InputError
from rlrun.engine import shown as live
from rlrun.training import evaluate, train

TASK = """
import gymnasium as gym, numpy as np

class Task(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, pay=1.0, modes=(), shows_itself=False, render_mode=None):
        self.pay, self.render_mode, self.shows_itself = pay, render_mode, shows_itself
        self.metadata = {"render_modes": modes, "render_fps": 1000}

    def reset(self, seed=None, options=None):
        self.time = -1
        return self.step(0)[0], {}

    def step(self, action):
        self.time += 1
        if self.shows_itself and self.render_mode == "human":
            self.render()
        return 0, self.pay, self.time == 2, False, {}

    def render(self):
        if self.render_mode == "rgb_array":
            return np.full((2, 3, 3), self.time, np.uint8)
        text = f"{self.render_mode}@{self.time}"
        return text if self.render_mode == "ansi" else print(text)

class NoMode(Task):
    def __init__(self):
        super().__init__()

class NoRender(Task):
    render = gym.Env.render
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    (folder / "task.py").write_text(TASK)
    return small_run(folder / "run", f"env.id={folder}/task.py:Task", "train.steps=50").run_dir


def test_overrides_change_the_evaluation_and_no_file(run):
    before = contents(run)
    arguments = ["eval", str(run), "env.kwargs.pay=3", "--json", "eval.episodes=4", "env.max_steps=1"]
    found = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert (found["returns"], found["overrides"][0]) == ([3] * 4, "env.kwargs.pay=3")
    assert evaluate(run, overrides={"eval.episodes": 4, "eval.max_steps": 1}, episodes=2).returns == [1, 1]
    assert evaluate(run).returns == [2] * 100 and contents(run) == before


def test_an_override_may_name_new_code(run, tmp_path):
    (tmp_path / "more.py").write_text(
        "import gymnasium as gym\nten = lambda env: gym.wrappers.TransformReward(env, lambda r: 10 * r)"
    )
    assert evaluate(run, episodes=1, overrides=[f"env.wrappers=[{tmp_path}/more.py:ten]"]).returns == [20]


def test_an_edit_is_used_only_when_asked_for(tmp_path):
    (tmp_path / "task.py").write_text(TASK)
    run = small_run(tmp_path / "run", f"env.id={tmp_path}/task.py:Task", "train.steps=50").run_dir
    (tmp_path / "task.py").write_text(TASK.replace("pay=1.0", "pay=4.0"))
    assert [evaluate(run, episodes=1, use_edits=flag).mean_return for flag in (False, True, False)] == [
        2,
        8,
        2,
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("agent.lr=1", "Only the keys of env and eval"),
        ("seed=4", "--seed"),
        ("env.history=2", "inputs depend on it"),
        ("env.rescale=true", "inputs depend on it"),
        ("env.id=CartPole-v1", "the environment has changed"),
        ("env.count=2", "does not change an evaluation. eval.count"),
        ("eval.epsilom=1", "Did you mean eval.epsilon"),
    ],
)
def test_a_condition_that_the_policy_does_not_fit_is_refused(run, override, message):
    with pytest.raises(InputError, match=message):
        evaluate(run, overrides=[override])


def test_a_task_need_not_take_a_mode_but_must_render(run, capsys):
    evaluate(run, episodes=1, render=True, overrides=[f"env.id={run.parent}/task.py:NoMode"])
    assert capsys.readouterr().out.split() == ["human@0", "human@1", "human@2"]
    with pytest.raises(InputError, match="no render"):
        evaluate(run, render=True, overrides=[f"env.id={run.parent}/task.py:NoRender"])


@pytest.fixture
def frames(monkeypatch):
    """What the window held each time that it was shown."""
    pygame, shown = pytest.importorskip("pygame"), []
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(live.time, "sleep", lambda seconds: None)
    monkeypatch.setattr(
        pygame.display, "flip", lambda: shown.append(pygame.surfarray.array3d(pygame.display.get_surface()))
    )
    return shown


def test_pictures_go_to_a_window(run, frames):
    evaluate(run, episodes=1, render=True, overrides=["env.kwargs.modes=[rgb_array]"])
    assert [np.unique(frame).tolist() for frame in frames] == [[0], [1], [2]]
    assert frames[0].shape == (399, 266, 3)


def test_a_game_is_watched_against_another_opponent_in_the_episodes_that_are_scored(tmp_path, frames):
    config = {"env": {"kind": "connect4"}, "train": {"steps": 10}, "eval": {"episodes": 1}}
    run = train(config, {"agent.network": {"kind": "mlp", "hidden": [4]}}, tmp_path / "run").run_dir
    overrides = ["env.eval_opponent=alphabeta:2"]
    watched = evaluate(run, episodes=2, render=True, overrides=overrides)
    assert watched.lengths == evaluate(run, episodes=4, overrides=overrides).lengths[:2]
    assert len(frames) == sum(watched.lengths) + 2 and watched.returns == [-1, -1]
