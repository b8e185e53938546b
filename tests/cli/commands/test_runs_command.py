import json
import os

from compare_kit import fake_run
from run_kit import contents, record, write_config
from search_kit import search
from sweep_kit import Traps, started
from typer.testing import CliRunner

from rlrun.cli.main import app
from rlrun.engine.storage import files as storage
from rlrun.experiments import list_runs
from rlrun.training import resume


def invoke(*arguments, code=0):
    result = CliRunner().invoke(app, ["runs", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def amend(run, **fields):
    storage.write_json(run / "run.json", "run", storage.read_json(run / "run.json", "run") | fields)


def test_each_run_has_its_status_progress_score_and_differences(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert json.loads(invoke("--json")) == {"runs": []}
    root, length = tmp_path / "runs", "train.steps=200"
    fake_run(root, [1, 5], length, "agent.lr=0.1")
    amend(fake_run(root, [3], length, "agent.lr=0.5", seed=4, status="failed"), error="it broke\nbadly")
    fake_run(root, [], preset="acrobot", status="interrupted")
    (fake_run(root, 1) / "run.json").write_text("{")
    before = contents(root)
    keys = ("status", "steps", "eval_return", "environment", "seed", "differences")
    assert [tuple(map(run.get, keys)) for run in json.loads(invoke("--json"))["runs"]] == [
        ("finished", 200, 5, "CartPole-v1", 0, "agent.lr=0.1"),
        ("failed", 100, 3, "CartPole-v1", 4, "agent.lr=0.5"),
        ("interrupted", 0, None, "Acrobot-v1", 0, ""),
        ("damaged", 0, None, None, None, ""),
    ]
    text = invoke(root)
    assert "100 of 200 (50%)" in text and ": it broke\n" in text and "4 runs: 1 finished, 1 failed" in text
    assert contents(root) == before
    assert "is no folder" in invoke("typo", "--json", code=2)


def test_the_luckiest_trial_of_a_search_is_named_so_and_is_no_best_return(tmp_path):
    result = search(tmp_path, trials=2)
    assert record(run := result.run_dir)["best_return"] is None
    assert resume(run).best_return is record(run)["best_return"] is None
    assert f"{result.best_score:.6g} (luckiest trial)" in invoke(run) and list_runs(run)[0].luckiest
    assert "luckiest trial" not in invoke(fake_run(tmp_path, 1))


def test_a_dead_process_is_told_from_a_live_one(tmp_path):
    traps, out = Traps(tmp_path), tmp_path / "out"
    with started("train", write_config(tmp_path), traps.grid("freeze"), "--out", out):
        traps.wait_for(1)
        (live,) = list_runs(out)
    (dead,) = list_runs(out)
    assert (live.status, dead.status) == ("running", "died")
    assert 100 < live.steps == dead.steps < 130  # The checkpoint is at 100.


def test_another_machines_run_is_live_for_as_long_as_it_writes(tmp_path):
    amend(run := fake_run(tmp_path, 1, status="running"), machine={"host": "another machine"})
    assert list_runs(run)[0].status == "running"
    for file in run.iterdir():
        os.utime(file, (1e9, 1e9))
    assert list_runs(run)[0].status == "died"
