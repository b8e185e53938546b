"""Trials that run side by side, and trials that are pruned."""

import re
import signal
import sys

import pytest
from run_kit import assert_logs_agree, logged_points, rl, write_config
from search_kit import BOWL, calls, in_this_process, is_gone, search, table, write_search  # noqa: F401
from sweep_kit import wait_until

from rlrun.core.errors import InputError, RunError
from rlrun.training import evaluate, resume

pytestmark = pytest.mark.usefixtures("in_this_process")
WAIT_FOR = "while len(CALLS.read_text().splitlines()) < {}: __import__('time').sleep(0.01)"


def test_a_free_worker_gets_a_new_trial_while_a_slow_one_runs(tmp_path):
    body = f"if params == {{'x': 0.5, 'y': 0}}:\n        {WAIT_FOR.format(16)}\n    {BOWL}"
    result = search(tmp_path, body, count=3, trials=16)
    rows = table(result.run_dir)
    assert len(calls(tmp_path)) == len({(row["x"], row["y"]) for row in rows}) == result.trials == 16
    assert ("0.5", "0.0") in [(row["x"], row["y"]) for row in rows[-4:]]  # It began first.
    assert [value for tag, _, value in logged_points(result.run_dir) if tag == "episode/return"] == [
        float(row["score"]) for row in rows
    ]
    assert result.best_score < 0.05
    assert_logs_agree(result.run_dir)


@pytest.mark.sampled(1)
@pytest.mark.parametrize("count", [1, 2])
def test_a_trial_that_crashes_or_hangs_fails_alone(tmp_path, count):
    body = """match params["how"]:
        case "crash": os.kill(os.getpid(), signal.SIGSEGV)
        case "hang": CALLS.with_name("pid").write_text(str(os.getpid())); signal.pause()
        case "raise": 1 / 0
    print("chatter"); return 1"""
    errors = {
        "crash": "killed by SIGSEGV",
        "hang": "timed out after 3 s",
        "raise": "ZeroDivision",
        "work": "",
    }
    objective = {"python": "objective.py:score", "timeout": 3}
    result = search(
        tmp_path, body, objective=objective, space={"how": {"choices": [*errors]}}, trials=4, count=count
    )
    assert (result.best_score, result.failed_trials) == (1, 3)
    assert all(errors[row["how"]] in row["error"] for row in table(result.run_dir))
    assert is_gone(int((tmp_path / "pid").read_text()))


def test_a_parallel_search_that_only_fails_gives_up(tmp_path):
    with pytest.raises(RunError, match=r"(?s)first [56] trials all failed.*objective.py"):
        search(tmp_path, "1 / 0", count=2, trials=100)
    assert len(calls(tmp_path)) < 10


@pytest.mark.slow
def test_a_parallel_search_waits_for_its_slow_trials_before_it_gives_up(tmp_path):
    body = f"""if params['x'] != 0.5 and not CALLS.with_name("worked").exists(): 1 / 0
    {WAIT_FOR.format(3)}
    __import__('time').sleep(0.3 * (call < 4)); CALLS.with_name("worked").touch(); return 1"""
    result = search(tmp_path, body, count=2, trials=6, give_up_after=2)
    assert (result.trials, result.failed_trials) == (6, 2)


@pytest.mark.sampled(1)
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -signal.SIGKILL), ("SIGINT", 130)])
def test_a_kill_loses_no_finished_trial_and_leaves_no_process(tmp_path, name, code):
    body = f"""CALLS.with_name(str(os.getpid()) + ".pid").touch()
    with __import__("contextlib").suppress(FileExistsError):
        if call >= 9:
            CALLS.with_name("signalled").mkdir()  # Of two workers that come here at once, only one passes.
            os.kill(os.getppid(), signal.{name}); signal.pause()
    {BOWL}"""
    assert rl("train", write_search(tmp_path, body, count=2), "--out", tmp_path / "run").returncode == code
    wait_until(lambda: all(is_gone(int(path.stem)) for path in tmp_path.glob("*.pid")))
    finished, begun = table(tmp_path / "run"), len(calls(tmp_path))
    assert begun - 2 <= len(finished) < begun
    result = resume(tmp_path / "run", ["env.count=1"])
    assert (result.trials, result.failed_trials) == (14, 0)
    assert table(result.run_dir)[: len(finished)] == finished
    assert len(calls(tmp_path)) == begun + 14 - len(finished)


CURVE = """for epoch in range(8):
        with CALLS.with_name("epochs").open("a") as file: file.write(".")
        yield (params['x'] - 0.3) ** 2 + (params['y'] + 1) ** 2 + 1 / (1 + epoch)"""


@pytest.mark.sampled(1)
@pytest.mark.parametrize("count", [1, 2])
def test_hopeless_trials_are_pruned_and_still_teach(tmp_path, count):
    result = search(tmp_path, CURVE, prune=True, count=count, trials=25)
    pruned = [row for row in table(result.run_dir) if row["status"] == "pruned"]
    assert len(pruned) == result.pruned_trials >= 4
    assert len((tmp_path / "epochs").read_text()) <= 8 * 25 - 4 * len(pruned)
    assert [value for tag, _, value in logged_points(result.run_dir) if tag == "buffer/size"][-1] == 2 * 25
    assert 1 / 8 < result.best_score < 1 / 8 + 0.01
    assert evaluate(result.run_dir).returns == [result.best_score]


def test_without_pruning_a_generator_runs_to_its_end_and_may_return_its_score(tmp_path):
    assert search(tmp_path, f"{CURVE}\n    return -1", trials=6).best_score == -1
    assert len((tmp_path / "epochs").read_text()) == 48


def test_a_pruned_search_resumes_exactly(tmp_path):
    whole = search(tmp_path / "whole", CURVE, prune=True, trials=16).run_dir
    run = search(tmp_path, CURVE, prune=True, trials=9).run_dir
    max(run.glob("checkpoints/state-*")).unlink()
    assert table(resume(run, ["env.trials=16"]).run_dir) == table(whole)
    assert calls(tmp_path) == calls(tmp_path / "whole")


def test_a_command_is_ended_when_its_reports_fall_behind_and_takes_its_children_along(tmp_path):
    (tmp_path / "program.py").write_text("""
import subprocess, sys, time
child = subprocess.Popen(["sleep", "600"], start_new_session=True)
with open("children", "a") as file: print(child.pid, file=file)
is_late = len(open("children").readlines()) > 3
print("epoch 1 loss", 9 if is_late else 2)
time.sleep(600 * is_late)
print("loss", sys.argv[1], "after 2 epochs")
""")
    objective = {"command": [sys.executable, "-S", "program.py", "{x}"], "score": "loss"}
    result = search(tmp_path, objective=objective, space={"x": {"low": 0, "high": 1}}, prune=True, trials=4)
    rows = table(result.run_dir)
    assert [(row["status"], row["score"]) for row in rows] == [
        *(("complete", row["x"]) for row in rows[:3]),
        ("pruned", "9.0"),
    ]
    wait_until(lambda: all(is_gone(int(pid)) for pid in (tmp_path / "children").read_text().split()))


@pytest.mark.parametrize("count", [1, 2])
def test_a_command_whose_score_is_ambiguous_is_refused_at_its_first_trial(tmp_path, count):
    objective = {"command": ["printf", "loss: %s\\nelapsed seconds: %s\\n", "{x}", "{y}"]}
    with pytest.raises(InputError, match=r"`loss` and `elapsed seconds`.*env\.objective\.score"):
        search(tmp_path, objective=objective, trials=3, count=count)
    assert table(tmp_path / "run") == []


def test_a_command_whose_label_changes_between_trials_is_refused(tmp_path):
    space = {"said": {"choices": ["0.3", "diverged at step 12"]}}
    with pytest.raises(InputError, match="several labels"):
        search(tmp_path, objective={"command": ["echo", "{said}"]}, space=space, trials=2)


def test_a_named_score_is_read_from_stderr(tmp_path):
    objective = {"command": ["sh", "-c", 'echo "INFO accuracy=$0" >&2; echo 7', "{x}"], "score": "accuracy"}
    result = search(tmp_path, objective=objective, space={"x": {"choices": [2, 3]}}, trials=2)
    assert (result.best_score, result.failed_trials) == (2, 0)


@pytest.mark.slow
def test_a_config_is_pruned_by_its_evaluations(tmp_path):
    space = {"env.max_steps": {"low": 1, "high": 8, "type": "int"}}
    objective = {"config": {"extends": write_config(tmp_path).name, "train": {"steps": 50}}, "seeds": 2}
    result = search(tmp_path, objective=objective, space=space, prune=True, trials=8)
    assert result.pruned_trials >= 2 and result.best_params == {"env.max_steps": 8}


@pytest.mark.slow
def test_the_result_says_which_parameters_mattered_and_its_course_can_be_plotted(tmp_path):
    done = rl("train", write_search(tmp_path, "return params['y'] ** 2"), "--out", tmp_path / "run")
    assert re.search(r"What mattered:\n +(100|9\d)%  y\n +\d%  x", done.stdout)
    assert list(resume(tmp_path / "run").importance) == ["y", "x"]
    assert rl("compare", tmp_path / "run", "--plot", tmp_path / "progress.png").returncode == 0
    assert (tmp_path / "progress.png").read_bytes().startswith(b"\x89PNG")
