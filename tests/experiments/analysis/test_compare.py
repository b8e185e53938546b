import csv
import re
import shutil
from dataclasses import astuple
from pathlib import Path
from threading import Event

import pytest
from compare_kit import fake_group, fake_run, search_config
from run_kit import flip_bit, logged_points, record, write_config

from rlrun.core.errors import InputError, Interrupted
from rlrun.engine.storage.folder import RunFolder
from rlrun.experiments import resume_sweep, sweep
from rlrun.experiments.analysis.api import compare
from rlrun.experiments.analysis.tables.build import as_lines

FIXTURES = Path(__file__).parents[2] / "fixtures"
DUELING = "agent.dueling=true"


def warned(comparison, *words):
    return any(all(str(word) in warning for word in words) for warning in comparison.warnings)


def test_scores_that_differ_only_by_rounding_tie(tmp_path):
    fake_group(tmp_path / "a", [0.1 + 0.2 + 0.3] * 5)
    fake_group(tmp_path / "b", [0.3 + 0.2 + 0.1] * 5, DUELING)
    (found,) = compare(tmp_path).improvements
    assert (found.probability, found.verdict) == (0.5, "unclear")


def test_two_groups(tmp_path):
    fake_group(tmp_path / "a", [1, 2, 3, 4, 100])
    fake_group(tmp_path / "deep/er/b", [10, 20, 30, 40, 50], DUELING)
    found = compare(tmp_path)
    assert [astuple(group)[:3] for group in found.groups] == [(DUELING, 5, 30), ("agent.dueling=false", 5, 3)]
    assert 0 < found.groups[0].ci_low < 30 < found.groups[0].ci_high < 60
    (gain,) = found.improvements
    assert (gain.group, gain.over, gain.probability) == (DUELING, "agent.dueling=false", 0.8)
    assert (gain.verdict, found.warnings) == ("unclear", [])
    assert compare(tmp_path) == found


def test_verdicts_are_against_the_baseline_and_every_pair_is_given(tmp_path):
    for n_step, scores in {1: range(5), 2: range(10, 15), 3: range(20, 25), 4: [30, 31, 32, 33]}.items():
        fake_group(tmp_path, scores, f"buffer.n_step={n_step}")
    found = compare(tmp_path, baseline="buffer.n_step=2")
    verdicts = {(each.group[-1], each.over[-1]): each.verdict for each in found.improvements}
    assert verdicts == {("1", "2"): "worse", ("3", "2"): "better", ("3", "1"): "better"} | {
        ("4", over): "too few seeds" for over in "123"
    }
    assert warned(found, "Too few seeds to tell, in buffer.n_step=4.")


def test_a_difference_that_luck_gives_among_many_groups_is_no_verdict(tmp_path):
    fake_group(tmp_path, [0, 1, 2, 3, 5], "buffer.n_step=1")
    fake_group(tmp_path, [4, 6, 7, 8, 9], "buffer.n_step=2")
    assert compare(tmp_path).improvements[0].verdict == "better"
    for n_step in (3, 4):
        fake_group(tmp_path, [0, 1, 2, 3, 5], f"buffer.n_step={n_step}")
    found = compare(tmp_path)
    best = found.improvements[0]
    assert (best.verdict, best.p_value) == ("unclear", pytest.approx(4 / 252))
    assert best.p_adjusted == pytest.approx(4 / 252 * 3 / 0.8)
    assert warned(found, "Unclear only after correcting", "buffer.n_step=2")


def test_a_real_run_is_scored_by_its_last_evaluation(finished):
    (group,) = compare(finished).groups
    returns = [value for tag, _, value in logged_points(finished) if tag == "eval/return"]
    assert (group.runs, group.iqm, group.ci_low, group.ci_high) == (1, returns[-1], None, None)
    assert compare(finished, checkpoint="best").groups[0].iqm == record(finished)["best_return"]


def test_the_best_policy_counts_by_its_retest_and_a_run_without_one_is_refused(tmp_path):
    fake_run(tmp_path, [1, 9, 4], best_return=3)
    assert [compare(tmp_path, checkpoint=name).groups[0].iqm for name in ("last", "best")] == [4, 3]
    live = fake_run(tmp_path, [1, 9], seed=1, status="interrupted")
    for folder, lacking in [(tmp_path, live), (old := FIXTURES / "format-1/compiled", old)]:
        with pytest.raises(InputError, match=f"none for {re.escape(str(lacking))}"):
            compare(folder, checkpoint="best")


def test_a_run_counts_once_however_it_is_reached(tmp_path):
    runs = fake_group(tmp_path / "a", [1, 2])
    (tmp_path / "link").symlink_to(tmp_path / "a")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    fake_run(runs[0] / "inside", 50, seed=7)
    found = compare([tmp_path, tmp_path / "link", runs[0], tmp_path / "a/../a"])
    assert (found.groups[0].runs, warned(found, "same config")) == (2, False)


def test_a_repeated_seed_is_one_sample_and_the_longer_run_stands_for_it(tmp_path):
    early, (whole, other) = (
        fake_run(tmp_path, [5], status="interrupted"),
        fake_group(tmp_path, [[5, 1], [0, 3]]),
    )
    copy = shutil.copytree(other, tmp_path / "z")
    found = compare(tmp_path)
    assert found.groups[0].environments["CartPole-v1"].run_dirs == [whole, other]
    assert warned(found, early, whole, "not another sample")
    assert warned(found, copy, other, "not another sample")


def test_an_unfinished_run_counts_up_to_its_checkpoint(tmp_path):
    fake_run(tmp_path, [1, 2, 9])
    live = fake_run(tmp_path, [1, 3], seed=1, status="running")
    with (live / "metrics.jsonl").open("a") as file:  # Past its checkpoint, and then in the middle of a line.
        file.write('{"step": 300, "time/seconds": 6, "eval/return": 99}\n{"step": 400, "eval/return": 9')
    unscored = fake_run(tmp_path, [], seed=3, status="interrupted")
    with RunFolder(live).locked():
        found = compare(tmp_path, target=50)
    (group,) = found.groups
    assert (group.runs, group.unfinished, group.failed, group.iqm, group.to_target.reached) == (2, 1, 0, 6, 0)
    assert warned(found, "Unfinished", live)
    assert warned(found, "Left out", f"{unscored} (interrupted)")
    assert warned(found, "different lengths: 200 to 300 steps")


@pytest.mark.parametrize("status", ["failed", "running"])
@pytest.mark.parametrize("returns", [[], [10]])
def test_failed_and_dead_seeds_count_against_their_group(tmp_path, status, returns):
    """The groups are equal, but that the bad seeds of the second crash."""
    fake_group(tmp_path, [10] * 9 + [0] * 7)
    fake_group(tmp_path, [10] * 9, DUELING)
    for seed in range(9, 16):
        broken = fake_run(tmp_path, returns, DUELING, seed=seed, status=status)
    (broken / "metrics.jsonl").unlink()
    found = compare(tmp_path, target=10)
    rows = [(group.runs, group.failed, group.iqm, group.to_target.reached) for group in found.groups]
    assert (rows, found.groups[1].name) == ([(16, 0, 6.25, 9), (16, 7, 6.25, 9)], DUELING)
    (gain,) = found.improvements
    assert (gain.probability, gain.verdict) == ((9 * 9 / 2 + 9 * 7) / 256, "unclear")
    assert warned(found, f"Failed: 7 of the 16 runs of {DUELING}", "counts as 0.")
    assert as_lines(found)[-3].split()[:3] == ["Group", "Runs", "Failed"]


def test_a_group_that_always_fails_is_worse_where_lower_is_better_too(tmp_path):
    config = search_config(tmp_path, "minimize")
    fake_group(tmp_path, [[7, 3]] * 5, preset=config)
    fake_group(tmp_path, [[]] * 5, "buffer.kind=uniform", preset=config, status="failed")
    found = compare(tmp_path)
    assert [(group.iqm, group.failed) for group in found.groups] == [(3, 0), (7, 5)]
    assert found.improvements[0].verdict == "worse"


def test_a_seed_that_failed_before_it_chose_its_learner_stays_in_its_group(tmp_path):
    fake_group(tmp_path, [1, 2], "agent.backend=compiled")
    fake_group(tmp_path, [8, 9], DUELING, "agent.backend=torch")
    fake_run(tmp_path, [], DUELING, "agent.backend=auto", seed=2, status="failed")
    assert [(group.runs, group.failed) for group in compare(tmp_path).groups] == [(3, 1), (2, 0)]


def test_failures_alone_have_no_score(tmp_path):
    fake_group(tmp_path, [[], []], status="failed")
    with pytest.raises(InputError, match="2 runs failed without one"):
        compare(tmp_path)


@pytest.mark.parametrize("override", ["train.stop_at=9", "train.callbacks=own.py:Stop"])
def test_a_score_that_a_stopping_rule_selected_earns_no_verdict(tmp_path, override):
    fake_group(tmp_path, [[1, 2, 3]] * 5, override, "train.steps=300")
    for name, retests in {"old": {}, "new": {"last": {"eval/return": 2}}}.items():
        fake_group(tmp_path / name, [[1, 9]] * 5, override, "train.steps=300", DUELING, retests=retests)
    plain = [path for path in tmp_path.iterdir() if path.name.startswith("run-")]
    old, new = (compare([*plain, tmp_path / name]) for name in ("old", "new"))
    assert (old.improvements[0].verdict, old.groups[0].stopped_early) == ("not comparable", 5)
    assert (new.improvements[0].verdict, new.groups[1].iqm) == ("worse", 2)


@pytest.mark.slow
def test_a_sweeps_first_value_is_the_baseline_and_its_missing_runs_are_counted(tmp_path):
    overrides = ["buffer.kind=uniform,prioritized", "train.steps=50"]
    sweep(write_config(tmp_path), overrides, seeds=2, jobs=1, out=(out := tmp_path / "out"))
    assert not warned(compare(out), "lacks")
    shutil.rmtree(out / "buffer.kind=uniform/seed=1")
    found = compare(out)
    assert (found.baseline, warned(found, "lacks 1 of its 4 runs")) == ("buffer.kind=uniform", True)


@pytest.mark.slow
def test_a_sweep_of_seeds_alone_is_whole_until_it_is_to_be_extended(tmp_path):
    sweep(write_config(tmp_path), ["train.steps=50"], seeds=2, jobs=1, out=(out := tmp_path / "out"))
    assert not warned(compare(out), "The sweep")
    (stop := Event()).set()
    with pytest.raises(Interrupted):
        resume_sweep(out, ["train.steps=60"], stop=stop)
    assert warned(compare(out), "yet to extend 2")


DAMAGE = {
    "a flipped bit": lambda run: flip_bit(run / "run.json", 50),
    "an empty record": lambda run: (run / "run.json").write_text(""),
    "another program's record": lambda run: (run / "run.json").write_text("[1]"),
    "a newer format": lambda run: (run / "run.json").write_text('{"format": 99}'),
    "no record": lambda run: (run / "run.json").unlink(),
    "no metrics": lambda run: (run / "metrics.jsonl").unlink(),
    "metrics cut short": lambda run: (run / "metrics.jsonl").write_text('{"step": 1}\n'),
    "a garbled line": lambda run: (run / "metrics.jsonl").write_bytes(b'{"eval/return": \xff\n'),
    "a line of other types": lambda run: (run / "metrics.jsonl").write_text('["eval/return"]\n'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_run_is_skipped_by_name(tmp_path, damage):
    _, broken, _ = fake_group(tmp_path, [1, 50, 3])
    DAMAGE[damage](broken)
    found = compare(tmp_path)
    assert (found.groups[0].runs, found.groups[0].iqm) == (2, 2)
    assert warned(found, f"Skipped {broken}")
    with pytest.raises(InputError, match="no run with a score"):
        compare(broken)


def test_the_time_to_a_target_counts_the_runs_that_never_reach_it(tmp_path):
    fake_group(tmp_path, [[10, 0, 0], [0, 9, 10], [0, 0, 9]])
    fake_group(tmp_path, [[10, 0, 0], [0, 0, 0], [0, 0, 0]], DUELING)
    assert [astuple(group.to_target) for group in compare(tmp_path, target=10).groups] == [
        (2, 300, 6),
        (1, None, None),
    ]


def test_lower_is_better_in_a_search_that_minimises(tmp_path):
    config = search_config(tmp_path, "minimize")
    fake_group(tmp_path, [[None, 20, score] for score in range(10, 15)], "buffer.kind=uniform", preset=config)
    fake_group(tmp_path, [[None, 20, score] for score in range(5)], preset=config)
    found = compare(tmp_path, target=3)
    assert [(group.name, group.iqm) for group in found.groups] == [
        ("buffer.kind=elite", 2),
        ("buffer.kind=uniform", 12),
    ]
    assert [astuple(group.to_target) for group in found.groups] == [(4, 300, 6), (0, None, None)]
    assert (found.lower_is_better, found.improvements[0].probability) == (True, 1)


def test_the_luckiest_trial_of_a_noisy_search_earns_no_verdict(tmp_path):
    config = tmp_path / "search.yaml"
    config.write_text(
        "env: {kind: search, objective: {command: [score, '{x}']}, space: {x: {low: 0, high: 1}}}"
    )
    fake_group(tmp_path, range(5), "env.trials=10", preset=config)
    fake_group(tmp_path, range(10, 15), "env.trials=100", preset=config)
    found = compare(tmp_path)
    assert (found.improvements[0].verdict, "luckiest" in as_lines(found)[1]) == ("not comparable", True)
    with pytest.raises(InputError, match="--save"):
        compare(tmp_path, checkpoint="best")


def test_atari_is_normalised_by_human_play_under_any_of_a_games_names(tmp_path):
    for seed, name in enumerate(["Pong", "ALE/Pong-v5"]):
        fake_run(tmp_path, 14.6, f"env.id={name}", seed=seed, preset="atari-dqn")
    fake_group(tmp_path, [1.7, 1.7], "env.id=breakout", preset="atari-dqn")
    found = compare(tmp_path)
    assert (found.environments, found.groups[0].iqm) == (["Breakout", "Pong"], 0.5)
    assert found.groups[0].environments["Pong"].iqm == 14.6


def test_other_environments_are_normalised_by_what_was_seen_or_by_a_reference(tmp_path):
    search = search_config(tmp_path, "minimize")
    for overrides, (pole, loss) in {(): (300, 1), ("train.stop_at=1000",): (500, 3)}.items():
        fake_run(tmp_path, [100, pole], *overrides)
        fake_run(tmp_path, [9, loss], *overrides, preset=search)
    found = compare(tmp_path, target=0.6)
    assert [group.iqm for group in found.groups] == [(1 + 0.75) / 2, (0.5 + 1) / 2]
    assert [group.to_target.reached for group in found.groups] == [2, 1]
    assert not found.lower_is_better
    given = compare(tmp_path, references={"CartPole-v1": (0, 1000)})
    assert [group.iqm for group in given.groups] == [(0.3 + 1) / 2, (0.5 + 0.75) / 2]
    assert [scale.source for scale in given.normalization.values()] == ["given", "observed"]


def test_an_environment_on_which_all_score_alike_counts_as_zero(tmp_path):
    fake_run(tmp_path, [0, 8])
    fake_run(tmp_path, [-200, -200], preset="mountaincar")
    assert compare(tmp_path).groups[0].iqm == 0.5


def test_the_aggregate_is_over_the_environments_that_every_group_has(tmp_path):
    fake_group(tmp_path, [1, 3])
    fake_group(tmp_path, [5, 7], DUELING)
    fake_group(tmp_path, [1000, 1000], "env.id=Acrobot-v1")
    found = compare(tmp_path)
    assert [(group.runs, group.iqm) for group in found.groups] == [(2, 6), (2, 2)]
    assert found.groups[1].environments["Acrobot-v1"].iqm == 1000
    assert warned(found, "Acrobot-v1 is left out", DUELING)


def test_the_csv_holds_numbers_as_numbers_and_text_as_text(tmp_path):
    for name in ("=1+1", "CartPole-v1"):
        fake_group(tmp_path, [-3, -1], f"env.id={name}")
        fake_group(tmp_path, [-9, -7], f"env.id={name}", "env.max_steps=9")
    found = compare(tmp_path, csv=tmp_path / "new/table.csv", target=1, labels={"env.max_steps=9": '@a,"b"'})
    with (tmp_path / "new/table.csv").open(encoding="utf-8-sig", newline="") as file:
        best, worst = csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert (best["iqm"], best["ci_low"], best["target_reached"]) == (0.875, found.groups[0].ci_low, 2)
    assert (worst["name"], worst["improvement_probability"]) == ('\'@a,"b"', "")
    assert (best["'=1+1 iqm"], worst["CartPole-v1 iqm"]) == (-2, -8)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"checkpoint": "first"}, "best or last"),
        ({"checkpoint": "best", "auc": True}, "not both"),
        ({"auc": True}, "lower eval.every"),
        ({"metric": "retrun"}, "Did you mean return.*eval/return"),
        ({"target": float("nan")}, "finite"),
        ({"baseline": "all run"}, "Did you mean all runs"),
        ({"references": {"cartpole": (0, 1)}}, "Did you mean CartPole-v1"),
        ({"references": {"CartPole-v1": (5, 5)}}, "a poor score and then a better one"),
        ({"references": {"CartPole-v1": (0, float("inf"))}}, "a poor score"),
        ({"plot": "curves.jpg"}, r"ends in \.png or \.svg or \.pdf"),
        ({"plot": "folder.png"}, "must be a file"),
        ({"plot": "file/curves.png"}, "no folder that you can write in"),
        ({"plot": "x" * 300 + ".png"}, "no file can have"),
        ({"table": "table.txt"}, r"ends in \.md or \.tex"),
        ({"plot": "a.png", "profiles": "./a.png"}, "name the same file"),
        ({"width": float("nan")}, "inches"),
        ({"labels": {"all run": "x"}}, "Did you mean all runs"),
        ({"labels": {"all runs": "a\nb"}}, "one line"),
        ({"scores": "test", "auc": True}, "has no curve"),
        ({"scores": "test"}, "no run has a result named test"),
        ({"csv": "file"}, r"ends in \.csv"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, monkeypatch, options, why):
    monkeypatch.chdir(tmp_path)
    run = fake_run(tmp_path, 1)
    (tmp_path / "folder.png").mkdir()
    (tmp_path / "file").write_text("kept")
    with pytest.raises(InputError, match=why):
        compare(run, **{"csv": "table.csv"} | options)
    assert ((tmp_path / "file").read_text(), (tmp_path / "table.csv").exists()) == ("kept", False)


def test_each_folder_must_exist_and_hold_a_run(tmp_path):
    run = fake_run(tmp_path, 1)
    (tmp_path / "empty").mkdir()
    for name, why in {"empty": "holds no runs", "typo": "is no folder"}.items():
        with pytest.raises(InputError, match=f"{name} {why}"):
            compare([run, tmp_path / name])
