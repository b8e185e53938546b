"""Growing a sweep, and changing it on resuming."""

import shutil
from pathlib import Path
from threading import Event

import pytest
from run_kit import assert_same_run, contents, record, write_config
from sweep_kit import unstarted

from rlrun.core.errors import InputError, Interrupted
from rlrun.experiments import compare, resume_sweep, sweep
from rlrun.experiments.sweeps.folder import SweepFolder
from rlrun.training import load_policy, resume

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.slow
def test_seeds_that_are_added_or_behind_take_a_change_where_the_finished_ones_did(tmp_path, unbroken):
    out, change = tmp_path / "out", ["train.steps=340", "agent.lr=0.05", "agent.target.tau=0.5"]
    sweep(write_config(tmp_path), [], out, jobs=1)
    result = resume_sweep(out, change, seeds=2, jobs=1)
    assert [(run.seed, run.steps, run.error) for run in result.runs] == [(0, 340, None), (1, 340, None)]
    for seed, original in enumerate([unbroken(), unbroken("seed=1")]):
        resume(alone := shutil.copytree(original, tmp_path / f"alone{seed}"), change)
        assert_same_run(out / f"seed={seed}", alone)

    resume_sweep(out, ["train.steps=380", "agent.lr=0.01"], seeds=3, jobs=1)
    for seed in range(3):
        assert [each["step"] for each in record(out / f"seed={seed}")["setup"]["changes"]] == [300, 340]
    assert [group.runs for group in compare(out).groups] == [3]


def test_an_override_reaches_the_runs_that_need_no_more_training(tmp_path):
    folder = shutil.copytree(FIXTURES / "sweep-1", tmp_path / "sweep")
    done = folder / "buffer.kind=uniform/seed=0"
    (stop := Event()).set()
    with pytest.raises(Interrupted):
        resume_sweep(folder, ["train.stop_at=1234", "train.keep_checkpoints=1"], stop=stop)
    assert "stop_at: 1234" in record(done)["setup"]["config"] == (done / "config.yaml").read_text()
    assert (record(done)["status"], len(list(done.glob("checkpoints/state-*")))) == ("finished", 1)
    assert resume(done).steps == 300


def test_new_seeds_count_up_from_the_highest(tmp_path):
    folder = unstarted(write_config(tmp_path), ["seed=7,3", "train.steps=5"], tmp_path / "out")
    (stop := Event()).set()
    with pytest.raises(Interrupted, match="0 of 3"):
        resume_sweep(folder, seeds=3, stop=stop)
    assert SweepFolder(folder).read().seeds == [7, 3, 8]


@pytest.mark.parametrize(
    ("overrides", "seeds", "message"),
    [
        ([], 1, "already has 2 seeds"),
        ([], 0, "at least 1"),
        ([], 10**12, "at most"),
        (["agent.lr=1"], 3, "some have ended at step 300. Extend them"),
        (["agent.lr=-1", "train.steps=400"], 3, "agent.lr"),
    ],
)
def test_a_refusal_changes_nothing(tmp_path, overrides, seeds, message):
    folder = shutil.copytree(FIXTURES / "sweep-1", tmp_path / "sweep")
    (folder / ".lock").touch()
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        resume_sweep(folder, overrides, seeds=seeds)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("varied", "override"), [("agent.lr.end=0.1,0.2", "agent.lr=1"), ("agent.lr=0.1,0.2", "agent.lr.end=1")]
)
def test_no_part_of_a_varied_key_can_be_overridden(tmp_path, varied, override):
    with pytest.raises(InputError, match="is varied by this sweep"):
        resume_sweep(unstarted(write_config(tmp_path), [varied], tmp_path / "out"), [override])


@pytest.mark.slow
def test_first_weights_are_copied_in_and_move_with_the_sweep(tmp_path, unbroken):
    source = shutil.copytree(unbroken(), tmp_path / "source")
    expected = load_policy(source).q_values([0.1] * 4).tolist()
    sweep(write_config(tmp_path), [f"agent.init_from={source}", "train.steps=5"], tmp_path / "out", jobs=1)
    shutil.rmtree(source)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    for run in resume_sweep(moved, ["train.steps=6"], seeds=2, jobs=1).runs:  # These steps make no update.
        policy = load_policy(run.run_dir)
        assert (run.steps, policy.q_values([0.1] * 4).tolist()) == (6, expected)
        assert Path(policy.config.agent.init_from).is_file()
    assert [group.runs for group in compare(moved).groups] == [2]
    assert not list(moved.rglob("*.changed*"))
