import os
import shutil
import subprocess
import sys
from pathlib import Path
from threading import Event

import pytest
from run_kit import assert_logs_agree, assert_same_run, contents, flip_bit, record, write_config
from sweep_kit import Traps, unstarted

from rlrun.core.errors import DamagedFileError, InputError, Interrupted
from rlrun.engine.storage.folder import RunFolder
from rlrun.experiments import resume_sweep, sweep

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.slow
def test_runs_from_a_plain_script_equal_runs_started_alone(tmp_path, unbroken):
    (tmp_path / "script.py").write_text(
        "from rlrun.experiments import sweep\n"
        "print(sweep('small.yaml', ['agent.backend=compiled,torch'], 'out', seeds=2, jobs=1).backend)"
    )
    write_config(tmp_path)
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "mixed\n", done.stderr
    for backend in ("compiled", "torch"):  # Both came after other runs in their process.
        run, alone = (
            tmp_path / f"out/agent.backend={backend}/seed=1",
            unbroken(f"agent.backend={backend}", "seed=1"),
        )
        assert_same_run(run, alone)
        assert (run / "config.yaml").read_text() == (alone / "config.yaml").read_text()


@pytest.mark.slow
def test_a_moved_sweep_needs_none_of_its_sources_and_reuses_its_process(tmp_path, monkeypatch, unbroken):
    traps, config = Traps(tmp_path), write_config(tmp_path)
    rival = shutil.copytree(FIXTURES / "format-1/connect4", tmp_path / "rival")
    unstarted(config, [traps.grid("nothing")], tmp_path / "out", seeds=2)
    game = [f"env.eval_opponent={rival}", "train.steps=20", "train.warmup=10", "eval.episodes=1"]
    game += ["env={kind: connect4}", "agent.network={kind: mlp, hidden: [4]}", "train.batch_size=4"]
    config.write_text("seed: 0")
    unstarted(config, game, tmp_path / "game")
    (traps.folder / "wrappers.py").write_text("raise RuntimeError('edited')")
    config.unlink()
    shutil.rmtree(rival)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")

    result = resume_sweep((tmp_path / "out").rename("moved"), jobs=1)
    assert (result.failed, result.steps) == ([], 600)
    assert_same_run(Path("moved/seed=1"), unbroken("seed=1"))
    assert len(set(traps.pids("seen")) - {os.getpid()}) == 1
    assert resume_sweep((tmp_path / "game").rename("game")).runs[0].error is None


@pytest.mark.slow
def test_a_stored_sweep_resumes_and_extends(tmp_path):
    """Sweeps stored in format 1 must open in every later release."""
    folder = shutil.copytree(FIXTURES / "sweep-1", tmp_path / "sweep")
    done = folder / "buffer.kind=uniform/seed=0"
    statuses = {path.parent: record(path.parent)["status"] for path in folder.rglob("run.json")}
    assert sorted(statuses.values()) == ["finished", "interrupted"] and statuses[done] == "finished"
    before, reports = contents(done), []

    result = resume_sweep(folder, jobs=1, on_progress=reports.append)
    assert [run.steps for run in result.runs] == [300] * 4
    assert reports[-1] == (1200, 1200, 4, 0, 0, 4)
    assert contents(done) == before

    stop = Event()
    stop.set()
    with pytest.raises(Interrupted):  # The extension outlasts the command that gave it.
        resume_sweep(folder, ["train.steps=320"], stop=stop)
    for run in resume_sweep(folder, jobs=1).runs:
        assert record(run.run_dir)["steps"] == 320
        assert_logs_agree(run.run_dir)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["agent.gamma=0.5"], "cannot change when a sweep resumes"),
        (["train.steps=200"], "seed=0 is already at step 300"),
        (["train.steps=400,500"], "train.steps: "),
    ],
)
def test_a_refused_resume_changes_nothing(tmp_path, overrides, message):
    folder = shutil.copytree(FIXTURES / "sweep-1", tmp_path / "sweep")
    (folder / ".lock").touch()
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        resume_sweep(folder, overrides)
    assert contents(folder) == before


def test_a_varied_key_cannot_be_overridden(tmp_path):
    folder = unstarted(write_config(tmp_path), ["train.steps=100,200"], tmp_path / "out")
    with pytest.raises(InputError, match="is varied by this sweep"):
        resume_sweep(folder, ["train.steps=400"])


def test_a_folder_that_is_used_locked_or_damaged_is_refused(tmp_path):
    folder = shutil.copytree(FIXTURES / "sweep-1", tmp_path / "sweep")
    config = write_config(tmp_path)
    (folder / ".lock").touch()
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds a sweep"):
        sweep(config, [], folder)
    with pytest.raises(InputError, match="is not empty"):
        sweep(config, [], tmp_path)
    with pytest.raises(InputError, match="holds no sweep"):
        resume_sweep(tmp_path)
    with RunFolder(folder).locked(), pytest.raises(InputError, match="in use"):
        resume_sweep(folder)
    assert contents(tmp_path) == before
    flip_bit(folder / "sweep.json", (folder / "sweep.json").read_bytes().index(b"CartPole"))
    with pytest.raises(DamagedFileError, match="checksum"):
        resume_sweep(folder)


@pytest.mark.slow
def test_a_run_does_not_inherit_the_memory_trimming_of_a_dask_worker(tmp_path, monkeypatch):
    (tmp_path / "own.py").write_text(
        "import os\n"
        "class Look:\n"
        "    def on_end(self, run):\n"
        "        (run.folder / 'seen').write_text(os.environ.get('MALLOC_TRIM_THRESHOLD_', 'unset'))\n"
    )
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    grid = ["train.steps=5", f"train.callbacks={tmp_path / 'own.py'}:Look"]
    (run,) = sweep(write_config(tmp_path), grid, tmp_path / "out").runs
    assert (run.run_dir / "seen").read_text() == "unset"
