import json
import signal
import sys

import psutil
import pytest
from run_kit import assert_same_run, record, write_config
from sweep_kit import Traps, is_gone, started, wait_until
from typer.testing import CliRunner

from rlrun.cli.main import app


def invoke(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    return done.exit_code, json.loads(done.stdout), done.stderr


@pytest.mark.slow
def test_failed_runs_are_named_while_the_others_go_on_and_resume_retries_them(tmp_path, unbroken):
    traps, out = Traps(tmp_path), tmp_path / "out"
    grid = traps.grid("raise", "exit", "kill", "nothing")
    code, data, stderr = invoke("sweep", write_config(tmp_path), grid, "--jobs", 2, "--out", out)
    assert (code, data["exit_code"], data["run_dir"]) == (1, 1, str(out))
    assert data["failed"] == [run["name"] for run in data["runs"][:3]]
    for run, cause in zip(data["runs"], ["the simulator broke", "code 3", "SIGKILL"], strict=False):
        assert cause in run["error"] and f"{run['name']}: {run['error'].splitlines()[0]}" in stderr
    assert 'wrappers.py", line' in stderr and "runs 1/4 finished  3 failed" in stderr
    assert [run["steps"] for run in data["runs"]] == [100, 100, 100, 300]
    stored = [record(out / run["name"]) for run in data["runs"][:3]]
    assert [each["status"] for each in stored] == ["failed"] * 3 and "SIGKILL" in stored[2]["error"]

    traps.disarm()
    code, data, stderr = invoke("resume", out, "--jobs", 1)
    assert (code, data["failed"], data["steps"], data["backend"]) == (0, [], 1200, "compiled")
    assert data["updates"] == 4 * record(unbroken())["updates"] and "3 of 4 runs" in stderr
    for run in data["runs"]:
        assert_same_run(out / run["name"], unbroken())


@pytest.mark.slow
def test_sigterm_saves_the_runs_in_progress(tmp_path):
    traps, out = Traps(tmp_path), tmp_path / "out"
    arguments = [write_config(tmp_path), traps.grid("crawl"), "--seeds", 2, "--jobs", 1, "--out", out]
    with started("sweep", *arguments, "--json") as process:
        (worker,) = traps.wait_for(1)
        process.send_signal(signal.SIGTERM)
        stdout, stderr = process.communicate()
    saved = record(out / "seed=0")
    assert (process.returncode, saved["status"]) == (130, "interrupted")
    assert json.loads(stdout)["steps"] == saved["steps"] >= 130
    assert f"rl resume {out}" in stderr and is_gone(worker) and not (out / "seed=1").exists()


@pytest.mark.slow
def test_a_killed_sweep_leaves_no_process_and_resumes_at_once(tmp_path, unbroken):
    traps, out = Traps(tmp_path), tmp_path / "out"
    grid = traps.grid("crawl", "freeze" if sys.platform == "linux" else "linger")
    with started("sweep", write_config(tmp_path), grid, "--seeds", 2, "--jobs", 2, "--out", out) as process:
        traps.wait_for(2)
        children = psutil.Process(process.pid).children(recursive=True)
        assert invoke("resume", out)[1]["error"].startswith(f"{out} is in use")
        process.kill()
    wait_until(lambda: all(map(is_gone, children)))
    # One run may crawl to its next checkpoint while the other starts.
    assert [record(path.parent)["steps"] in (100, 200) for path in out.rglob("run.json")] == [True, True]

    traps.disarm()
    code, data, _ = invoke("resume", out, "--jobs", 1)
    assert (code, len(data["runs"])) == (0, 4)
    for run in data["runs"]:
        assert_same_run(out / run["name"], unbroken("seed=1") if run["seed"] else unbroken())


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--seeds", 2, "are for sweeps"),
        ("--jobs", 2, "are for sweeps"),
        ("--cluster", "tcp://127.0.0.1:1", "kind: search"),
    ],
)
def test_a_single_run_takes_no_flag_of_a_sweep(finished, flag, value, cause):
    code, data, _ = invoke("resume", finished, flag, value)
    assert code == 2 and cause in data["error"]
