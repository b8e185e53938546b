"""Resuming with other settings, or with edited code."""

import shutil

import pytest
from run_kit import (
    CrashAfter,
    assert_same_run,
    contents,
    logged_points,
    record,
    small_run,
    state_path,
    stopped_run,
    weights,
)

from rlrun.core.config.loader import load_config
from rlrun.core.errors import ConfigError, InputError
from rlrun.engine.storage.changes import RETUNABLE, can_change, with_change
from rlrun.training import evaluate, resume, resuming

CHANGE = ["agent.lr=3e-3", "agent.epsilon.end=0.5", "train.batch_size=5", "agent.target={tau: 0.1}"]


def changes(run):
    return record(run)["setup"]["changes"]


def copy_of(run, name):
    return shutil.copytree(run, run.with_name(name))


@pytest.fixture(params=["compiled", "torch"])
def stopped(request, tmp_path):
    """A run that stands at step 60."""
    stopped_run(
        tmp_path / "run", 60, f"agent.backend={request.param}", "train.steps=160", "agent.head.loss=squared"
    )
    return tmp_path / "run"


@pytest.mark.sampled(1)
def test_a_changed_run_that_is_killed_equals_the_same_change_without_the_kill(stopped, monkeypatch):
    reference = copy_of(stopped, "reference")
    resume(reference, CHANGE)
    for times in (0, 10, 100):
        with pytest.raises(KeyboardInterrupt):
            resume(run := copy_of(stopped, str(times)), CHANGE, stop=CrashAfter(times))
        resume(run, CHANGE if times == 100 else [])  # A scheduler repeats the command as it was.
        assert_same_run(run, reference)
        assert changes(run) == changes(reference)

    def die_before_saving(folder, spec, *_, **__):
        folder.write_record(spec, "running", {"steps": 60})
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(resuming, "run_session", die_before_saving)
        resume(stopped, CHANGE)
    resume(stopped)
    assert_same_run(stopped, reference)
    assert changes(stopped) == changes(reference)


RETUNINGS = {
    "agent.lr": "agent.lr=1e-4",
    "agent.epsilon": "agent.epsilon=0",
    "agent.target": "agent.target.every=7",
    "agent.grad_clip": "agent.grad_clip=0.01",
    "agent.double": "agent.double=false",
    "train.batch_size": "train.batch_size=19",
    "train.every": "train.every=2",
    "train.updates": "train.updates=2",
    "train.warmup": "train.warmup=100",
    "train.overlap": "train.overlap=true",
}


@pytest.mark.sampled(1)
def test_each_change_takes_effect_and_is_recorded(stopped):
    elsewhere = {"agent.backup", "agent.exploration", "agent.head.clip_returns", "buffer.dataset_share"}
    assert set(RETUNABLE) - RETUNINGS.keys() == elsewhere | {"env.rewards"}
    resume(unchanged := copy_of(stopped, "unchanged"), ["train.log_every=9"])
    assert changes(unchanged) == []
    for key, override in RETUNINGS.items():
        resume(run := copy_of(stopped, key), [override])
        assert weights(run) != weights(unchanged), key
        assert [(change["step"], *change["values"]) for change in changes(run)] == [(60, key)]


def test_a_part_takes_other_arguments_but_keeps_its_kind(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "class Always:\n"
        "    def __init__(self, action): self.action = action\n"
        "    def __call__(self, q_values, masks, step, rng): return np.full(1, self.action)\n"
        "    def metrics(self): return {'action': self.action}\n"
    )
    run, section = tmp_path / "run", f"{{kind: {tmp_path}/mine.py:Always, kwargs: {{action: 0}}}}"
    stopped_run(run, 80, f"agent.exploration={section}")
    with pytest.raises(ConfigError, match=r"agent\.exploration\.kind: cannot change"):
        resume(run, ["agent.exploration.kind=epsilon"])
    resume(run, ["agent.exploration.kwargs.action=1"])
    assert [value for tag, _, value in logged_points(run) if tag == "exploration/action"] == [0, 1, 1, 1, 1]


def test_a_key_can_change_only_in_the_kinds_that_allow_it():
    pole, search = load_config("cartpole"), load_config("search")
    assert can_change(pole, "agent.backup.temperature") and not can_change(pole, "agent.lrx")
    assert can_change(search, "env.count") and not can_change(pole, "env.count")


def test_the_record_holds_the_step_and_both_values(finished, caplog):
    resume(finished, ["train.steps=400", "agent.lr=5e-4"])
    before = {"start": 1e-2, "end": 1e-3, "steps": 400, "shape": "linear"}
    assert changes(finished) == [{"step": 300, "values": {"agent.lr": 5e-4}, "before": {"agent.lr": before}}]
    assert "From step 300, agent.lr is 0.0005, and was {start: 0.01" in caplog.text
    assert [value for tag, step, value in logged_points(finished) if tag == "train/lr" and step > 300] == [
        5e-4
    ] * 2


def test_a_change_counts_from_the_state_that_it_is_resumed_from(tmp_path):
    run = tmp_path / "run"
    earlier, later = stopped_run(run, 30), stopped_run(run, 30)
    stopped_run(run, 0, "agent.lr=1e-4")
    state_path(run, later).unlink()
    resume(run)
    assert [change["step"] for change in changes(run)] == [earlier]


def test_changes_at_one_step_become_one_and_an_undone_one_vanishes():
    first = with_change([], 5, {"a": (1, 2)})
    assert with_change(first, 5, {"a": (2, 3)}) == [{"step": 5, "values": {"a": 3}, "before": {"a": 1}}]
    assert with_change(first, 5, {"a": (2, 1)}) == with_change([], 0, {"a": (1, 2)}) == []
    assert [change["step"] for change in with_change(first, 9, {"a": (2, 1)})] == [5, 9]


TASK = """
from pathlib import Path
import gymnasium as gym
from .rules import fails

class Task(gym.Env):
    observation_space, action_space, steps = gym.spaces.Discrete(1), gym.spaces.Discrete(2), 0

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.steps += 1
        assert not fails(self.steps)
        return 0, float((Path(__file__).parent / "pay.txt").read_text()), True, False, {}
"""


@pytest.fixture
def task(tmp_path):
    folder = tmp_path / "tasks"
    folder.mkdir()
    for name, text in {"__init__.py": "", "a.py": TASK, "rules.py": "fails = lambda n: False"}.items():
        (folder / name).write_text(text)
    (folder / "pay.txt").write_text("5")
    return folder


@pytest.mark.sampled(1)
@pytest.mark.parametrize("step", [50, 150])
def test_a_bug_stays_until_the_fix_is_asked_for(tmp_path, task, caplog, step):
    run, env = tmp_path / "run", f"env.id={task}/a.py:Task"
    (task / "rules.py").write_text(f"fails = lambda n: n == {step}")
    with pytest.raises(AssertionError) as failure:
        small_run(run, env)
    assert f"rl resume {run} --use-edits" in failure.value.__notes__[0]
    (task / "rules.py").write_text("fails = lambda n: False")
    with pytest.raises(AssertionError):
        resume(run)
    assert "rules.py. The edit is not used. To use it, add --use-edits" in caplog.text
    resume(run, use_edits=True)
    assert_same_run(run, small_run(tmp_path / "reference", env).run_dir)
    assert (run / "code/tasks/rules.py").read_text() == "fails = lambda n: False"
    [old] = run.glob("code.until-*/tasks/rules.py")
    assert old.read_text().endswith(str(step)) and not list(run.rglob("*.changed*"))
    recorded = [(change["step"], *change["values"]) for change in changes(run)]
    assert recorded == ([] if step == 50 else [(200, "code/tasks/rules.py")])


def test_after_an_edit_the_best_policy_is_scored_on_the_edited_task(tmp_path, task):
    run = small_run(tmp_path / "run", f"env.id={task}/a.py:Task").run_dir
    (task / "pay.txt").write_text("2")
    assert evaluate(run, episodes=1).mean_return == resume(run, ["train.steps=310"]).eval_return == 5
    result = resume(run, ["train.steps=320"], use_edits=True)
    assert (result.eval_return, result.best_return, result.best_step) == (2, 2, 320)
    shutil.rmtree(task)
    assert evaluate(run, episodes=1).mean_return == 2


def test_an_edit_keeps_the_units_that_the_run_has_fitted(tmp_path):
    (file := tmp_path / "pole.py").write_text(
        "import gymnasium as gym\n"
        "make = lambda: gym.wrappers.TransformReward(gym.make('CartPole-v1'), lambda r: 1e4 * r)"
    )
    stopped_run(run := tmp_path / "run", 250, env := f"env.id={file}:make")
    assert {"units.centre", "units.value_scale"} <= weights(run).keys()
    file.write_text(file.read_text() + "  # An edit that changes nothing.")
    assert evaluate(run, episodes=2, use_edits=True).returns == evaluate(run, episodes=2).returns
    resume(run, use_edits=True)
    assert weights(run) == weights(small_run(tmp_path / "whole", env).run_dir)


def test_asking_for_edits_where_there_are_none_changes_nothing(tmp_path, task):
    stopped_run(run := tmp_path / "run", 50, f"env.id={task}/a.py:Task")
    resume(run, use_edits=True)
    assert changes(run) == [] and not list(run.glob("code.*"))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.py", "Discrete(2)", "Discrete(3)", "the run had actions=2, and now it has actions=3"),
        ("a.py", "class Task", "class Job", "defines no class or function Task"),
        ("net.py", "Linear(1, 4)", "Linear(1, 5)", "the edit changes the network"),
    ],
)
def test_an_edit_that_the_state_does_not_fit_is_refused(tmp_path, task, name, old, new, message):
    (task / "net.py").write_text(
        "from torch.nn import *\nnet = lambda *_: Sequential(Flatten(), Linear(1, 4))"
    )
    own = [f"agent.network={{kind: {task}/net.py:net}}", "agent.backend=torch"]
    stopped_run(run := tmp_path / "run", 20, f"env.id={task}/a.py:Task", *own)
    (task / name).write_text((task / name).read_text().replace(old, new))
    before = contents(run)
    with pytest.raises(InputError, match=message):
        resume(run, use_edits=True)
    assert contents(run) == before


REGISTERING = "import gymnasium\ngymnasium.register('Own-v0', entry_point='own_tasks.a:Task')"


@pytest.mark.sampled(1)
@pytest.mark.filterwarnings("ignore:.*Overriding environment")
@pytest.mark.parametrize("name", ["own_tasks.a:Task", "own_tasks:Own-v0"])
def test_a_module_beside_the_config_is_stored_as_its_file_is(tmp_path, task, monkeypatch, name):
    (task / "__init__.py").write_text(REGISTERING)
    task.rename(tmp_path / "own_tasks")
    monkeypatch.chdir(tmp_path)
    small_run(run := tmp_path / "run", f"env.id={name}", "train.steps=50")
    shutil.rmtree(tmp_path / "own_tasks")
    assert evaluate(run, episodes=1).mean_return == 5


@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_an_edit_to_a_package_on_the_path_is_refused_or_recorded(tmp_path, task, monkeypatch):
    (task / "__init__.py").write_text(REGISTERING.replace("own_tasks", "editable"))
    task = task.rename(tmp_path / "editable")
    monkeypatch.syspath_prepend(tmp_path)
    small_run(run := tmp_path / "run", "env.id=editable:Own-v0", "train.steps=50")
    assert evaluate(run, episodes=1).mean_return == 5
    (task / "pay.txt").write_text("2")
    for use in (evaluate, lambda run: resume(run, ["train.steps=60"])):
        with pytest.raises(InputError, match=r"editable has changed.*--use-edits"):
            use(run)
    assert evaluate(run, episodes=1, use_edits=True).mean_return == 2
    assert resume(run, ["train.steps=60"], use_edits=True).best_return == 2
    assert [(change["step"], *change["values"]) for change in changes(run)] == [(50, "editable/")]
