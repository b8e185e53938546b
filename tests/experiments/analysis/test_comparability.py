"""Which differences leave two groups without a verdict, and which keep runs from being pooled."""

import csv

import pytest
from compare_kit import fake_group, fake_run

from rlrun.experiments import compare
from rlrun.experiments.analysis.tables.build import as_lines

LOW, HIGH = range(5), range(10, 15)
OWN = ("env.id=code/task.py:Task", "agent.network.kind=code/net.py:Net")
FILES = {"task.py": "import rules", "rules.py": "1", "net.py": "import layers", "layers.py": "1"}


def verdict(root, *overrides, shared=(), **options):
    fake_group(root, LOW, *shared, **options)
    fake_group(root, HIGH, *shared, "agent.lr=0.1", *overrides, **options)
    return compare(root).improvements[0].verdict


def code(files=None, **entries):
    return {"code": {"origin": "/project", "files": FILES | (files or {}), **entries}}


@pytest.mark.parametrize(
    ("preset", "override"),
    [
        ("cartpole", "env.max_steps=1000"),
        ("cartpole", "eval.max_steps=100"),
        ("cartpole", "eval.epsilon=0.1"),
        ("cartpole", "env.kwargs.sutton_barto_reward=true"),
        ("cartpole", "env.wrappers=[ClipReward]"),
        ("atari-dqn", "env.sticky_actions=0.5"),
        ("atari-dqn", "env.noop_max=3"),
        ("atari-dqn", "env.max_frames=1000"),
        ("connect4", "env.eval_opponent=alphabeta:1"),
    ],
)
def test_groups_that_are_scored_differently_are_not_comparable(tmp_path, preset, override):
    assert verdict(tmp_path, override, preset=preset) == "not comparable"


@pytest.mark.parametrize(
    ("preset", "override"),
    [
        ("cartpole", "eval.episodes=50"),
        ("cartpole", "eval.max_steps=10000"),
        ("cartpole", "env.wrappers=[FlattenObservation, {name: ClipReward, train_only: true}]"),
        ("atari-dqn", "env.clip_rewards=false"),
        ("atari-dqn", "eval.max_steps=27000"),
    ],
)
def test_a_choice_of_method_leaves_groups_comparable(tmp_path, preset, override):
    assert verdict(tmp_path, override, preset=preset) == "better"


def test_the_table_and_its_file_hold_no_figure_for_such_a_pair_and_other_pairs_keep_theirs(tmp_path):
    fake_group(tmp_path, LOW)
    fake_group(tmp_path, HIGH, "env.max_steps=1000")
    fake_group(tmp_path, range(20, 25), "agent.dueling=true")
    found = compare(tmp_path, csv=tmp_path / "table.csv")
    with (tmp_path / "table.csv").open() as file:
        cells = [(row["improvement_verdict"], row["improvement_p_value"]) for row in csv.DictReader(file)]
    assert (cells[0][0], cells[1]) == ("better", ("not comparable", ""))
    assert as_lines(found)[-2].split()[-3:] == ["-", "not", "comparable"]
    assert any("env.max_steps" in each.reason for each in found.improvements if each.reason)


def test_a_group_with_an_unfinished_run_gets_no_verdict(tmp_path):
    fake_run(tmp_path, 0, seed=9, status="interrupted")
    assert verdict(tmp_path) == "not comparable"


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (code({"task.py": "import rules "}), "not comparable"),
        (code({"rules.py": "2"}), "not comparable"),
        (code(checksums={"/project/a/prices.csv": "c", "/project/b/prices.csv": "b"}), "not comparable"),
        (code({"net.py": "import layers "}), "better"),
        (code({"layers.py": "2"}), "better"),
    ],
)
def test_other_code_or_data_is_another_group_and_only_the_tasks_changes_the_score(tmp_path, edited, expected):
    first = code(checksums={"/project/a/prices.csv": "a", "/project/b/prices.csv": "b"})
    fake_group(tmp_path, LOW, *OWN, code=first)
    fake_group(tmp_path, HIGH, *OWN, code={"code": first["code"] | edited["code"]})
    assert [each.verdict for each in compare(tmp_path).improvements] == [expected]


@pytest.mark.parametrize(
    "spec",
    [
        {"packages": {"tasks": "b" * 64}},
        {"dataset": "b" * 64},
        {"changes": [{"step": 5, "before": {"/data/x.csv": "b"}, "values": {"/data/x.csv": "a"}}]},
    ],
)
def test_runs_with_another_package_or_data_set_or_a_recorded_change_are_not_pooled(tmp_path, spec):
    first = {"packages": {"tasks": "a" * 64}, "dataset": "a" * 64}
    for seed, own in enumerate([first, first, first | spec]):
        fake_run(tmp_path, 1, seed=seed, spec=own)
    assert sorted(group.runs for group in compare(tmp_path).groups) == [1, 2]


def test_a_file_that_only_one_seed_imported_does_not_split_a_group(tmp_path):
    fake_run(tmp_path, 1, *OWN, code=code())
    fake_run(tmp_path, 1, *OWN, seed=1, code=code({"rare.py": "1"}))
    assert [group.runs for group in compare(tmp_path).groups] == [2]
