"""Sweeps over a file of tasks, and the suites."""

import json
import shutil
from statistics import median
from threading import Event

import pytest
from run_kit import assert_same_run, record, write_config
from sweep_kit import unstarted
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.core.config.evaluation import evaluated
from rlrun.core.config.loader import Sources, load_sources, override_layers
from rlrun.core.errors import InputError
from rlrun.engine.kind import kind_class
from rlrun.experiments import resume_sweep
from rlrun.experiments.suites import published_agents
from rlrun.experiments.sweeps.amend import with_overrides
from rlrun.experiments.sweeps.grid import Grid
from rlrun.experiments.sweeps.plan import plan_sweep
from rlrun.experiments.sweeps.tasks import NamedTask, TaskFile, read_task

TASKS = """
as it is: {reference: [-1.5, 1e2]}
long: {env: {max_steps: 30}, train: {steps: 400}}
"""


def write_tasks(folder, text, encoding="utf-8"):
    (folder / "tasks.yaml").write_bytes(text.encode(encoding))
    return folder / "tasks.yaml"


def planned(folder, text, *grid):
    tasks = TaskFile.read(write_tasks(folder, text))
    return plan_sweep(write_config(folder), Grid.parse(grid, 1, False), 1, False, Event(), tasks).manifest


def test_a_sweep_over_tasks_outlives_their_file_and_code_and_grows(tmp_path, unbroken):
    (project := tmp_path / "project").mkdir()
    (project / "pole.py").write_text(
        "import gymnasium\ndef make():\n    return gymnasium.make('CartPole-v1')\n"
    )
    tasks = write_tasks(project, TASKS.replace("max_steps: 30", "id: pole.py:make"))
    out = unstarted(write_config(tmp_path), [], tmp_path / "out", tasks=tasks)
    shutil.rmtree(project)
    result = resume_sweep(out, seeds=2, jobs=1)
    assert [(run.name, run.values, run.steps) for run in result.runs] == [
        (f"task={folder}/seed={seed}", {"task": name}, steps)
        for folder, name, steps in (("as_it_is", "as it is", 300), ("long", "long", 400))
        for seed in (0, 1)
    ]
    assert_same_run(result.runs[0].run_dir, unbroken())
    keys = ["env.id", "train.steps"]
    assert read_task(result.runs[1].run_dir) == NamedTask("as it is", (-1.5, 100), None, keys, 0)
    assert read_task(result.runs[3].run_dir) == NamedTask("long", None, None, keys, 1)
    assert "pole.py:make" in record(result.runs[3].run_dir)["setup"]["config"]
    assert read_task(unbroken()) is None


def test_a_task_lies_over_the_config_and_under_the_command_line(tmp_path):
    manifest = planned(tmp_path, TASKS, "agent.double=true,false")
    configs = {point.name: manifest.config(point) for point in manifest.points}
    assert [
        (name, own.agent.double, own.env.max_steps, own.train.steps) for name, own in configs.items()
    ] == [
        ("agent.double=true,task=as_it_is", True, 25, 300),
        ("agent.double=true,task=long", True, 30, 400),
        ("agent.double=false,task=as_it_is", False, 25, 300),
        ("agent.double=false,task=long", False, 30, 400),
    ]
    manifest = planned(tmp_path, TASKS, "train={steps: 200}")
    assert [manifest.config(point).train.steps for point in manifest.points] == [200, 200]
    assert manifest.tasks["long"].keys == ["env.max_steps"]


def test_one_length_for_all_tasks_does_not_cut_the_longest_short(tmp_path):
    manifest = planned(tmp_path, TASKS)
    with pytest.raises(InputError, match="shorten task=long, which has 400 steps"):
        with_overrides(manifest, ["train.steps=350"], tmp_path)
    longer = with_overrides(manifest, ["train.steps=400", "agent.lr=1e-4"], tmp_path)
    assert [longer.config(point).train.steps for point in longer.points] == [400, 400]
    assert longer.tasks == manifest.tasks


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_stay_as_they_were_typed(tmp_path, encoding):
    text = "\r\n2020_21:\r\n1.10: {reference: ['0', 1e-1]}\r\nno: {}\r\ntrain: {eval: {every: 5}}\r\nété: {}"
    tasks = TaskFile.read(write_tasks(tmp_path, text, encoding))
    assert [*tasks.layers] == ["2020_21", "1.10", "no", "train", "été"]
    assert tasks.references["1.10"] == (0, 0.1)


def test_names_that_a_file_system_takes_for_one_get_folders_of_their_own():
    points = Grid.parse([], 1, False).on_tasks(["Big", "big", "../up"]).points
    assert [*points] == ["task=Big~1", "task=big~2", "task=up"]


@pytest.mark.parametrize(
    ("text", "grid", "message"),
    [
        ("# Nothing yet", [], "is empty"),
        ("- CartPole-v1", [], "Give each task a name"),
        ("pole: CartPole-v1", [], "pole: must hold a task's keys"),
        ("env: {id: CartPole-v1}", [], "this is a config"),
        ("a: {}\na: {}", [], "duplicate key"),
        ("1: {}\n'1': {}", [], "names two tasks"),
        ("a: {seed: 3}", [], "share their seeds"),
        ("a: {extends: acrobot}", [], "laid over the config"),
        ("a: {Reference: [0, 1]}", [], "Did you mean reference"),
        ("a: {reference: [0,5, 1]}", [], "a poor score and then a good one"),
        ("a: {reference: [1, 1]}", [], "a poor score and then a good one"),
        ("a: {reference: [0, .inf]}", [], "a poor score and then a good one"),
        ("a: {reference: [500, 20]}", [], r"Write \[20, 500\]"),
        ("a: {reference: [20, 500]}", ["eval.metric=-length"], r"Write \[500, 20\]"),
        ("a: {train: {stepz: 3}}", [], r"(?s)tasks\.yaml.*train\.stepz.*task=a"),
        ("a: {}\nb: {reference: [0, 1]}", [], "resolve to the same config"),
        (TASKS, ["env.max_steps=10"], "tells the tasks apart"),
        ("a: {env: {id: Acrobot-v1}}", ["env.id=CartPole-v1"], "tells the tasks apart"),
        (TASKS, ["env.id=CartPole-v1,Acrobot-v1"], "cannot vary beside --tasks"),
        (TASKS, ["task=long"], "--tasks FILE"),
        ("".join(f"t{n}: {{}}\n" for n in range(1001)), [], "at most 1,000 configs"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_tasks_are_refused(tmp_path, text, grid, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, text, *grid)


def test_the_suites_are_listed_and_a_misspelt_one_is_refused():
    listed = json.loads(CliRunner().invoke(app, ["suites", "--json"]).stdout)["suites"]
    assert [*listed] == ["atari-26", "classic", "minatar"]
    assert "Acrobot-v1" in CliRunner().invoke(app, ["suites", "Classic"]).stdout
    done = CliRunner().invoke(app, ["sweep", "cartpole", "--tasks", "clasic"])
    assert done.exit_code == 2 and "Did you mean classic" in done.stderr


def on_suite(preset, suite, *overrides):
    base, last = load_sources(preset).layers, override_layers(overrides)
    return {
        name: Sources(preset, [*base, layer, *last]).validate()
        for name, layer in TaskFile.read(suite).layers.items()
    }


@pytest.mark.parametrize(
    ("suite", "preset"), [("classic", "cartpole"), ("minatar", "pqn-minatar"), ("atari-26", "pong")]
)
def test_a_suite_sets_its_protocol_and_has_scores_for_every_task(suite, preset):
    configs, references = on_suite(preset, suite), TaskFile.read(suite).references
    assert published_agents(suite)
    for name, config in configs.items():
        poor, good = references[name] or kind_class(config).task(config).random_and_human
        assert poor < good and config.train.stop_at is None and name in config.env.id
    for agent in published_agents(suite):
        assert agent.scores.keys() == configs.keys()


def test_the_published_atari_scores_have_their_papers_medians():
    tasks = {name: kind_class(own).task(own) for name, own in on_suite("atari-fast", "atari-26").items()}
    assert len(tasks) == 26 and all(task.name == name for name, task in tasks.items())
    scales = {name: task.random_and_human for name, task in tasks.items()}
    medians = {
        agent.name: median((agent.scores[name] - low) / (high - low) for name, (low, high) in scales.items())
        for agent in published_agents("atari-26")
    }
    expected = {"DER": 0.161, "DrQ(eps)": 0.313, "SPR": 0.396, "SR-SPR": 0.685, "BBF": 0.917}
    assert medians == pytest.approx(expected, abs=0.001)


def differences(preset, suite, task, *overrides, episodes=100):
    trained = on_suite(preset, suite, *overrides)[task]
    return published_agents(suite)[0].differences(task, trained, evaluated(trained), episodes)


def test_each_difference_from_a_published_protocol_is_named():
    assert differences("cartpole", "classic", "Acrobot", "train.steps=1e5") == []
    assert differences("cartpole", "classic", "CartPole", "env.max_steps=50") == [
        "env.max_steps is 50, not unset",
        "train.steps is 25,000, not 50,000",
    ]
    assert differences("atari-fast", "atari-26", "Pong", episodes=1) == [
        "a score is of 1 of the suite's 100 episodes"
    ]


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        (["env.sticky_actions=0.25"], "env.sticky_actions is 0.25, not 0"),
        (["env.frame_skip=16", "eval.env.frame_skip=4"], "in training, env.frame_skip is 16, not 4"),
        (["env.full_action_space=true"], "env.full_action_space is true, not false"),
        (["agent.init_from=/earlier"], "agent.init_from is earlier, not unset"),
        (["buffer.dataset=/expert"], "buffer.dataset is expert, not unset"),
    ],
)
def test_other_experience_is_a_difference_however_the_run_is_scored(overrides, named):
    assert differences("atari-fast", "atari-26", "Pong", *overrides) == [named]
