"""Logs with the tags and layouts of Stable-Baselines3 and CleanRL, written by TensorBoard's own writer."""

import shutil
from itertools import count, product
from xml.etree import ElementTree

import numpy as np
import pytest
from compare_kit import fake_group, fake_run
from run_kit import flip_bit
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.core.errors import InputError
from rlrun.experiments import compare

_clock = count(1000, 100)


def write_log(folder, curves, as_tensors=False, **arguments):
    """`curves` has the values by step, by tag. A step takes a hundredth of a second."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"events.out.tfevents.{(start := next(_clock))}.host.1.0"
    events = [Event(wall_time=start, file_version="brain.Event:2")]
    if arguments:
        table = "|param|value|\n|-|-|\n" + "\n".join(f"|{key}|{value}|" for key, value in arguments.items())
        events.append(Event(wall_time=start, summary=text_pb("hyperparameters/text_summary", table)))
    for tag, points in curves.items():
        for step, value in points.items():
            simple = {"value": [{"tag": tag, "simple_value": value}]}
            summary = scalar_pb(tag, np.float32(value)) if as_tensors else simple
            events.append(Event(wall_time=start + step / 100, step=step, summary=summary))
    with path.open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    return path


def sb3(folder, score, **options):
    curves = {"eval/mean_reward": {100: 0, 200: score}, "rollout/ep_rew_mean": {90: 1, 200: score / 2}}
    return write_log(folder, curves, **options)


def cleanrl(folder, **arguments):
    curves = {"charts/episodic_return": {50: 1, 190: 1, 195: 4, 199: 8}, "charts/SPS": {200: 9}}
    return write_log(folder, curves, **{"exp_name": "dqn", "env_id": "CartPole-v1", "seed": 1} | arguments)


def rows(comparison):
    return {group.name: (group.runs, group.iqm) for group in comparison.groups}


def warned(comparison, *words):
    return any(all(str(word) in warning for word in words) for warning in comparison.warnings)


def test_each_folder_is_a_group_in_the_table_and_the_plot(tmp_path):
    fake_group(tmp_path / "ours", [[0, score] for score in range(5)])
    for number in range(5):
        sb3(tmp_path / f"sb3/DQN_{number}", 10 + number, as_tensors=number % 2)
        cleanrl(tmp_path / f"cleanrl/run{number}", seed=number)
    found = compare(
        [tmp_path / name for name in ("sb3", "cleanrl", "ours")], target=10, plot=tmp_path / "a.svg"
    )
    assert rows(found) == {"sb3": (5, 12), "cleanrl": (5, 6), "rlrun": (5, 2)}
    assert [(each.group, each.over, each.verdict) for each in found.improvements[:2]] == [
        ("sb3", "rlrun", "better"),
        ("cleanrl", "rlrun", "not comparable"),
    ]
    assert (found.groups[0].to_target.steps, found.groups[0].to_target.seconds) == (200, 2)
    assert warned(found, "sb3 is scored by Stable-Baselines3's eval/mean_reward")
    assert warned(found, "cleanrl is scored by CleanRL's charts/episodic_return", "--metric episode/return")
    assert warned(found, "logs of sb3 do not name", "CartPole-v1") and not warned(found, "logs of cleanrl")
    drawn = {text.text for text in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")}
    assert {"sb3", "cleanrl (not comparable)", "rlrun"} <= drawn


def test_training_episodes_stand_in_where_there_is_no_evaluation_or_where_asked(tmp_path):
    sb3(tmp_path / "a/log/DQN_1", 10)
    write_log(tmp_path / "b/log/DQN_1", {"rollout/ep_rew_mean": {200: 3}})
    a, b = folders = [tmp_path / "a/log", tmp_path / "b/log"]
    found = compare(folders)
    assert rows(found) == {str(a): (1, 10), str(b): (1, 3)}
    assert warned(found, b, "last 100 training episodes", "do not explore")
    for metric in ("episode/return", "ep_rew_mean"):
        assert rows(compare(folders, metric=metric)) == {str(a): (1, 5), str(b): (1, 3)}


def test_the_environment_comes_from_the_log_or_a_folders_name(tmp_path):
    fake_run(tmp_path / "ours", 1)
    fake_run(tmp_path / "ours", 1, "env.id=Pong", preset="atari-dqn")
    cleanrl(tmp_path / "theirs/a", env_id="PongNoFrameskip-v4")
    sb3(tmp_path / "theirs/CartPole-v1/DQN_1", 10)
    sb3(tmp_path / "theirs/Acrobot-v1/DQN_1", -10)
    sb3(unnamed := tmp_path / "theirs/DQN_1", 10)
    found = compare([tmp_path / "ours", tmp_path / "theirs"])
    theirs = next(group for group in found.groups if group.name == "theirs")
    scores = {name: own.scores for name, own in theirs.environments.items()}
    assert scores == {"Acrobot-v1": [-10], "CartPole-v1": [10], "Pong": [6]}
    assert warned(found, f"Skipped {unnamed}", "do not name their environment")


def test_a_continued_run_is_one_run_and_one_that_starts_again_is_another(tmp_path):
    sb3(tmp_path, 10)
    write_log(tmp_path, {"eval/mean_reward": {300: 20}})
    assert rows(compare(tmp_path)) == {tmp_path.name: (1, 20)}
    sb3(tmp_path, 10)
    found = compare(tmp_path)
    assert (rows(found), found.groups[0].unfinished) == ({tmp_path.name: (2, 15)}, 1)


def test_a_repeated_seed_or_a_copied_log_is_one_sample_and_each_method_is_a_group(tmp_path):
    for name, arguments in {"a": {}, "again": {}, "c": {"gamma": 0.5}}.items():
        cleanrl(tmp_path / "cleanrl" / name, **{"gamma": 0.9} | arguments)
    shutil.copytree(sb3(tmp_path / "sb3/DQN_1", 10).parent, tmp_path / "sb3/backup/DQN_1")
    sb3(tmp_path / "sb3/PPO_1", 20)
    found = compare([tmp_path / "cleanrl", tmp_path / "sb3"])
    assert rows(found) == {
        "cleanrl gamma=0.9": (1, 6),
        "cleanrl gamma=0.5": (1, 6),
        "sb3 name=DQN": (1, 10),
        "sb3 name=PPO": (1, 20),
    }


def part(folder, number, score, points=4):
    steps = range(1000 * number + 1000 // points, 1000 * number + 1001, 1000 // points)
    write_log(folder, {"rollout/ep_rew_mean": dict.fromkeys(steps, score)})


@pytest.mark.parametrize("points", [1, 4])
@pytest.mark.parametrize("numbers", [range(5), [0, 3, 4]])
def test_a_run_that_is_logged_in_parts_is_one_run(tmp_path, points, numbers):
    for number in numbers:
        part(tmp_path / f"stage{9 - number}", number, number, points)
    (group,) = compare(tmp_path, target=3).groups
    assert (group.runs, group.iqm, group.ci_low) == (1, 4, None)
    assert group.to_target.steps == 3000 + 1000 // points


@pytest.mark.parametrize("name", ["seed{seed}/part{number}", "part{number}/seed{seed}"])
def test_the_parts_of_several_seeds_find_their_own_runs(tmp_path, name):
    for number, seed in product(range(2), range(3)):
        part(tmp_path / name.format(seed=seed, number=number), number, 10 * seed + number)
    (group,) = compare(tmp_path, auc=True).groups
    # From step 250 to 2000, a curve is higher by 1 for 750 steps, and rises to that over 250.
    assert group.environments["an unnamed environment"].scores == [0.5, 10.5, 20.5]


def test_a_run_whose_first_point_is_late_is_no_part_of_a_shorter_one(tmp_path):
    write_log(tmp_path / "a", {"rollout/ep_rew_mean": {80: 1, 150: 1}})
    write_log(tmp_path / "b", {"rollout/ep_rew_mean": {200: 2, 350: 2, 450: 2}})
    assert compare(tmp_path).groups[0].runs == 2


def test_logs_that_are_not_one_series_of_a_known_run_are_refused(tmp_path):
    write_log(tmp_path / "restarts", {"rollout/ep_rew_mean": {100: 1, 200: 2, 50: 3}})
    for name, number in [("a", 0), ("b", 0), ("x", 1)]:
        part(tmp_path / "unmatched" / name, number, 1)
    for name, number in [("start", 0), ("on", 1), ("further", 2), ("branch", 1)]:
        part(tmp_path / "branches" / name, number, 1)
    for name, cause in {"restarts": "start again", "unmatched": "any of", "branches": "Branches"}.items():
        with pytest.raises(InputError, match=cause):
            compare(tmp_path / name)


@pytest.mark.parametrize("place", [3, -6])
def test_a_log_that_is_cut_short_is_read_and_a_damaged_or_empty_one_is_named(tmp_path, place):
    cut, damaged = sb3(tmp_path / "DQN_1", 10), sb3(tmp_path / "DQN_2", 50)
    cut.write_bytes(cut.read_bytes()[:-5])
    flip_bit(damaged, place % damaged.stat().st_size)
    write_log(tmp_path / "DQN_3", {})
    found = compare(tmp_path)
    assert rows(found) == {tmp_path.name: (1, 10)}
    assert (
        warned(found, damaged, "damaged") and warned(found, "Left out", "DQN_3") and warned(found, "flatters")
    )


def test_an_event_file_of_no_bytes_does_not_spoil_its_folder(tmp_path):
    sb3(tmp_path / "DQN_1", 10).with_name("events.out.tfevents.1.host").touch()
    assert rows(compare(tmp_path)) == {tmp_path.name: (1, 10)}


def test_unrelated_logs_beside_our_runs_change_nothing(tmp_path):
    fake_run(tmp_path, 1)
    write_log(tmp_path / "mnist", {"accuracy": {1: 0.9}})
    found = compare(tmp_path)
    assert rows(found) == {"all runs": (1, 1)} and warned(found, "nothing that stands for eval/return")


@pytest.mark.parametrize(("score", "target"), [(0.95, 0.95), (1 / 3, 0.3)])
def test_equal_scores_tie_although_the_other_tool_logs_float32(tmp_path, score, target):
    fake_group(tmp_path / "ours", [score] * 5)
    for number in range(5):
        sb3(tmp_path / f"sb3/DQN_{number}", score)
    found = compare([tmp_path / "ours", tmp_path / "sb3"], target=target)
    assert (found.improvements[0].probability, found.improvements[0].verdict) == (0.5, "unclear")
    assert [group.to_target.reached for group in found.groups] == [5, 5]
