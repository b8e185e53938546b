import json
import os
import signal
import subprocess
import sys
import time

import pytest
from run_kit import RL, rl
from search_kit import calls, is_gone, search, table, write_search
from sweep_kit import wait_until

from rlrun.core.errors import ConfigError, InputError, RunError
from rlrun.training import check, evaluate, resume, train

NASTY = ["a b; echo x", "=1+1", "{n}", "$HOME `id` *", "'-x", '", é\n']


def program(folder, body, **keys):
    """An objective that logs its arguments, in the folder that it runs in."""
    folder.mkdir(exist_ok=True)
    (folder / "program.py").write_text(
        "import json, os, subprocess, sys, time\n"
        f"with open('calls', 'a') as file: print(json.dumps(sys.argv[1:]), file=file)\n{body}"
    )
    return {"command": [sys.executable, "-S", "program.py", "{c}", "--n={n}"], **keys}


def space(choices):
    return {"c": {"choices": choices}, "n": {"choices": [3]}}


@pytest.mark.slow
def test_a_choice_is_one_argument_stays_text_and_comes_back_as_burn_in(tmp_path):
    objective = program(tmp_path, "print('on 9 cores'); print('loss:', len(sys.argv[1]), end='\\r\\n\\n')")
    config = write_search(tmp_path, objective=objective, space=space(NASTY), trials=6)
    done = rl("train", config, "--out", tmp_path / "run", "--json")
    assert sorted(calls(tmp_path)) == sorted([choice, "--n=3"] for choice in NASTY)
    assert "trial 6/6  best 3" in done.stderr
    result = json.loads(done.stdout)
    assert (result["best_score"], result["steps"]) == (3, 12)
    assert "'=1+1" in [row["c"] for row in table(tmp_path / "run")]

    again = search(tmp_path / "again", "return 9", space=space(NASTY), trials=1, burn_in="../run/trials.csv")
    assert [row["c"] for row in table(again.run_dir)[:6]] == [row["c"] for row in table(tmp_path / "run")]
    scored = json.loads(rl("eval", tmp_path / "run", "--json").stdout)
    assert (scored["returns"], scored["best_params"]) == ([3], result["best_params"])


def test_each_way_that_a_command_fails_is_kept(tmp_path):
    body = """
match sys.argv[1]:
    case "exit": print(1); sys.exit("out of memory")
    case "signal": os.kill(os.getpid(), 9)
    case "words": print(1); print("all done")
    case "clock": print("loss: 1"); print("finished at 12:30:45")
    case "nan": print("nan")
    case "ok": print("x" * 10**6); print("top1:-1e-3")
    case "hang":
        child = subprocess.Popen(["sleep", "600"], start_new_session=True)
        with open("children", "w") as file: print(child.pid, file=file)
        os.system("sleep 600 & echo $! >> children")
        print("waiting for the database", file=sys.stderr, flush=True)
        time.sleep(600)
"""
    errors = {
        "exit": "exited with code 1: out of memory",
        "signal": "ended by signal 9",
        "words": "its last line is all done",
        "clock": "its last line is finished at",
        "nan": "the score is nan",
        "silent": "it printed nothing",
        "hang": "timed out after 4 s: waiting for the database",
        "ok": "",
    }
    objective = program(tmp_path, body, timeout=4)
    result = search(tmp_path, objective=objective, space=space([*errors]), trials=8, give_up_after=8)
    assert (result.best_score, result.failed_trials) == (-1e-3, 7)
    assert all(errors[row["c"]] in row["error"] for row in table(result.run_dir))
    detached, orphan = map(int, (tmp_path / "children").read_text().split())
    wait_until(lambda: is_gone(detached) and is_gone(orphan))


@pytest.mark.sampled(1)
@pytest.mark.parametrize("whole_group", [True, False])
def test_ctrl_c_ends_a_command_without_failing_its_trial(tmp_path, whole_group):
    os.mkfifo(tmp_path / "started")
    body = "if len(open('calls').readlines()) == 2: open('started', 'w').close(); time.sleep(600)\nprint(1)"
    config = write_search(tmp_path, objective=program(tmp_path, body), space=space([1, 2, 3]), trials=3)
    with subprocess.Popen(
        [*RL, "train", config, "--out", tmp_path / "run"], start_new_session=True
    ) as process:
        (tmp_path / "started").read_text()
        (os.killpg if whole_group else os.kill)(process.pid, signal.SIGINT)
    assert process.returncode == 130
    assert resume(tmp_path / "run").failed_trials == 0
    assert len(calls(tmp_path)) == 4 and calls(tmp_path)[1] == calls(tmp_path)[2]


def test_a_missing_program_is_refused_and_a_short_search_of_failures_fails(tmp_path):
    config = write_search(tmp_path, objective={"command": ["./absent", "{x}", "{y}"]})
    with pytest.raises(ConfigError, match="not a program"):
        train(config, out=tmp_path / "run")
    with pytest.raises(RunError, match="first 2 trials all failed"):
        search(tmp_path, "return 'high'", trials=2)
    with pytest.raises(RunError, match="resume with more"):
        resume(tmp_path / "run")
    assert len(calls(tmp_path)) == 2


@pytest.mark.parametrize("where", ["function", "import"])
def test_an_objective_that_changes_the_working_directory_moves_no_result(tmp_path, monkeypatch, where):
    (other := tmp_path / "other").mkdir()
    config = write_search(tmp_path, f"os.chdir({str(other)!r}); return params['x']", trials=3)
    if where == "import":
        with (tmp_path / "objective.py").open("a") as file:
            file.write(f"os.chdir({str(other)!r})")
    monkeypatch.chdir(tmp_path)
    result = train(config, out="run")
    assert (len(table(tmp_path / "run")), [*other.iterdir()]) == (3, [])
    assert result.run_dir.absolute() == tmp_path / "run"


@pytest.mark.slow
def test_a_signal_to_every_process_of_a_job_fails_no_trial(tmp_path):
    body = "call == 2 and [os.kill(pid, signal.SIGINT) for pid in (os.getppid(), os.getpid())]; return 1"
    command = [*RL, "train", write_search(tmp_path, body, trials=3), "--out", tmp_path / "run"]
    assert subprocess.run(command, start_new_session=True, check=False).returncode == 130
    assert (resume(tmp_path / "run").failed_trials, len(calls(tmp_path))) == (0, 4)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the lifeline")
def test_a_killed_search_takes_its_command_along(tmp_path):
    os.mkfifo(tmp_path / "started")
    body = "with open('started', 'w') as file: file.write(str(os.getpid()))\ntime.sleep(600)"
    config = write_search(tmp_path, objective=program(tmp_path, body), space=space([1]))
    with subprocess.Popen([*RL, "train", config, "--out", tmp_path / "run"]) as process:
        pid = int((tmp_path / "started").read_text())
        time.sleep(0.2)
        process.kill()
    wait_until(lambda: is_gone(pid))


def test_a_stored_command_needs_trust_and_a_lone_policy_runs_it_in_the_working_directory(
    tmp_path, monkeypatch, stranger
):
    config = write_search(tmp_path, objective=program(tmp_path, "print(1)"), space=space(["a"]), trials=1)
    run = train(config, out=tmp_path / "run").run_dir
    policy = (run / "checkpoints/best.safetensors").rename(tmp_path / "lone.safetensors")
    monkeypatch.chdir(tmp_path)
    assert evaluate(policy, trust=True).returns == [1]
    stranger()
    for use, stored in ((evaluate, policy), (check, run / "config.yaml"), (resume, run)):
        with pytest.raises(InputError, match=r"the command .*program\.py.*--trust"):
            use(stored)
    assert len(calls(tmp_path)) == 2
